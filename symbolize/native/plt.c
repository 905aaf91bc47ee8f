#include "symbolize/native/plt.h"

#include "symbolize/native/arch/plt_format.h"

#include <stdlib.h>

struct got_entry {
    uint64_t address;
    const char *function; /* whose address the loader puts there */
};

struct plt_reading {
    const struct elf_file *file;
    const struct plt_format *format;
    const struct symbol_table *functions;
    ARRAY(struct got_entry) entries;
};

static const struct plt_format *format_of(uint32_t machine)
{
    return machine == EM_X86_64 ? &x86_64_plt : machine == EM_AARCH64 ? &arm64_plt : NULL;
}

static const char *relocation_target(const struct plt_reading *reading, const GElf_Shdr *section,
                                     const GElf_Rela *relocation)
{
    uint64_t type = GELF_R_TYPE(relocation->r_info);
    if (type == reading->format->indirect) {
        const struct symbol *resolver = symbol_table_find(reading->functions, (uint64_t)relocation->r_addend);
        return resolver && resolver->start == (uint64_t)relocation->r_addend ? resolver->name : NULL;
    }
    if (type != reading->format->jump_slot && type != reading->format->global_data)
        return NULL;
    Elf_Scn *symbols = elf_getscn(reading->file->elf, section->sh_link);
    GElf_Shdr header;
    GElf_Sym symbol;
    if (!gelf_getshdr(symbols, &header) ||
        !gelf_getsym(elf_file_data(symbols), (int)GELF_R_SYM(relocation->r_info), &symbol))
        return NULL;
    return elf_strptr(reading->file->elf, header.sh_link, symbol.st_name);
}

static void read_entries(struct plt_reading *reading, const char *section)
{
    GElf_Shdr header;
    GElf_Rela relocation;
    Elf_Data *data = elf_file_data(elf_file_section(reading->file, section, &header));
    for (int i = 0; gelf_getrela(data, i, &relocation); i++) {
        const char *function = relocation_target(reading, &header, &relocation);
        if (function && *function)
            *ARRAY_PUSH(reading->entries) = (struct got_entry){relocation.r_offset, function};
    }
}

static int compare_entries(const void *left, const void *right)
{
    const struct got_entry *a = left, *b = right;
    return (a->address > b->address) - (a->address < b->address);
}

static void name_stubs(struct symbol_table *names, const struct plt_reading *reading, const char *section)
{
    GElf_Shdr header;
    struct plt_stubs stubs = {0};
    Elf_Data *code = elf_file_data(elf_file_section(reading->file, section, &header));
    if (code)
        reading->format->find_stubs(&stubs, &header, code->d_buf, code->d_size);
    for (size_t i = 0; i < stubs.list.count; i++) {
        const struct plt_stub *stub = &stubs.list.items[i];
        struct got_entry key = {.address = stub->got_entry};
        const struct got_entry *entry =
            bsearch(&key, reading->entries.items, reading->entries.count, sizeof key, compare_entries);
        if (entry)
            symbol_table_add(names, stub->start, stub->size, copy_text(entry->function));
    }
    free(stubs.list.items);
}

void plt_read(struct symbol_table *stubs, const struct elf_file *file, const struct symbol_table *functions)
{
    static const char *const sections[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    struct plt_reading reading = {
        .file = file, .format = format_of(elf_file_machine(file)), .functions = functions};
    if (!reading.format)
        return;
    read_entries(&reading, ".rela.plt");
    read_entries(&reading, ".rela.dyn");
    if (!reading.entries.items)
        return;
    qsort(reading.entries.items, reading.entries.count, sizeof *reading.entries.items, compare_entries);
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        name_stubs(stubs, &reading, sections[i]);
    free(reading.entries.items);
}
