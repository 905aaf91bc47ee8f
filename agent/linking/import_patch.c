#include "agent/linking/import_patch.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agent/linking/arch/relocations.h"

static const Elf64_Phdr *find_segment(const struct dl_phdr_info *module, uint32_t type)
{
    for (size_t i = 0; i < module->dlpi_phnum; i++)
        if (module->dlpi_phdr[i].p_type == type)
            return &module->dlpi_phdr[i];
    return NULL;
}

static uint64_t dynamic_value(const struct dl_phdr_info *module, int64_t tag)
{
    const Elf64_Phdr *segment = find_segment(module, PT_DYNAMIC);
    if (!segment)
        return 0;
    for (const Elf64_Dyn *entry = (void *)(module->dlpi_addr + segment->p_vaddr); entry->d_tag; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* The loader relocates these in place, unless the segment is read-only. */
static const void *dynamic_pointer(const struct dl_phdr_info *module, int64_t tag)
{
    uint64_t value = dynamic_value(module, tag);
    return (const void *)(value && value < module->dlpi_addr ? value + module->dlpi_addr : value);
}

static bool store(const struct dl_phdr_info *module, vm_address slot, vm_address value)
{
    size_t page_size = (size_t)getpagesize();
    void *page = (void *)(slot - slot % page_size);
    const Elf64_Phdr *sealed = find_segment(module, PT_GNU_RELRO);
    vm_address start = sealed ? module->dlpi_addr + sealed->p_vaddr : 0;
    vm_address end = sealed ? (start + sealed->p_memsz) / page_size * page_size : 0;
    bool is_sealed = slot >= start - start % page_size && slot < end;
    if (is_sealed && mprotect(page, page_size, PROT_READ | PROT_WRITE))
        return false;
    atomic_store((_Atomic vm_address *)slot, value);
    if (is_sealed)
        mprotect(page, page_size, PROT_READ);
    return true;
}

static bool patch_table(const struct dl_phdr_info *module, int64_t table_tag, int64_t size_tag,
                        import_chooser *choose, void *context)
{
    const Elf64_Rela *table = dynamic_pointer(module, table_tag);
    const Elf64_Sym *symbols = dynamic_pointer(module, DT_SYMTAB);
    const char *names = dynamic_pointer(module, DT_STRTAB);
    size_t count = table && symbols && names ? dynamic_value(module, size_tag) / sizeof *table : 0;
    bool any_patched = false;
    for (size_t i = 0; i < count; i++) {
        const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(table[i].r_info)];
        /* An import with a value makes its PLT entry the function's address for the whole process,
         * including the agent. */
        if (!relocation_fills_got(ELF64_R_TYPE(table[i].r_info)) || symbol->st_value)
            continue;
        vm_address slot = module->dlpi_addr + table[i].r_offset;
        vm_address present = *(const vm_address *)slot;
        vm_address replacement = choose(names + symbol->st_name, present, context);
        any_patched |= replacement && (replacement == present || store(module, slot, replacement));
    }
    return any_patched;
}

bool import_patch_each(const struct dl_phdr_info *module, import_chooser *choose, void *context)
{
    bool in_plt = patch_table(module, DT_JMPREL, DT_PLTRELSZ, choose, context);
    return patch_table(module, DT_RELA, DT_RELASZ, choose, context) || in_plt;
}

struct one_import {
    const char *name;
    vm_address replacement;
};

static vm_address choose_one(const char *name, vm_address present, void *context)
{
    (void)present;
    const struct one_import *import = context;
    return strcmp(name, import->name) == 0 ? import->replacement : 0;
}

bool import_patch(const struct dl_phdr_info *module, const char *name, vm_address replacement)
{
    return import_patch_each(module, choose_one, &(struct one_import){name, replacement});
}

struct patch_request {
    vm_address address;
    import_chooser *choose;
    void *context;
};

static int patch_if_it_holds_address(struct dl_phdr_info *module, size_t size, void *argument)
{
    (void)size;
    const struct patch_request *request = argument;
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &module->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD &&
            request->address - module->dlpi_addr - segment->p_vaddr < segment->p_memsz)
            return import_patch_each(module, request->choose, request->context) ? 1 : -1;
    }
    return 0;
}

bool import_patch_each_at(vm_address address, import_chooser *choose, void *context)
{
    return dl_iterate_phdr(patch_if_it_holds_address, &(struct patch_request){address, choose, context}) > 0;
}
