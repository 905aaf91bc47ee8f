#include "agent/linking/import_patch.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agent/linking/arch/x86_64/relocations.h"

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
    *(volatile vm_address *)slot = value;
    if (is_sealed)
        mprotect(page, page_size, PROT_READ);
    return true;
}

static bool patch_table(const struct dl_phdr_info *module, int64_t table_tag, int64_t size_tag,
                        const char *name, vm_address replacement)
{
    const Elf64_Rela *table = dynamic_pointer(module, table_tag);
    const Elf64_Sym *symbols = dynamic_pointer(module, DT_SYMTAB);
    const char *names = dynamic_pointer(module, DT_STRTAB);
    size_t count = table && symbols && names ? dynamic_value(module, size_tag) / sizeof *table : 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t type = ELF64_R_TYPE(table[i].r_info);
        const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(table[i].r_info)];
        /* A symbol with a value is the function's address for the whole process, the agent included. */
        if (relocation_fills_got(type) && !symbol->st_value && strcmp(names + symbol->st_name, name) == 0)
            return store(module, module->dlpi_addr + table[i].r_offset, replacement);
    }
    return false;
}

bool import_patch(const struct dl_phdr_info *module, const char *name, vm_address replacement)
{
    return patch_table(module, DT_JMPREL, DT_PLTRELSZ, name, replacement) ||
           patch_table(module, DT_RELA, DT_RELASZ, name, replacement);
}
