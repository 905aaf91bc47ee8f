#include "symbolize/native/plt.h"

#include <stdlib.h>
#include <string.h>

enum {
    SHORT_STUB = 8,
    LONG_STUB = 16
};

/* A GOT entry, and the function whose address the loader puts there. */
struct slot {
    uint64_t address;
    const char *function;
};

struct slots {
    ARRAY(struct slot) list;
};

static const char *relocation_target(const struct elf_file *file, const GElf_Shdr *section,
                                     const GElf_Rela *relocation, const struct symbol_table *functions)
{
    uint64_t type = GELF_R_TYPE(relocation->r_info);
    if (type == R_X86_64_IRELATIVE) {
        const struct symbol *resolver = symbol_table_find(functions, (uint64_t)relocation->r_addend);
        return resolver && resolver->start == (uint64_t)relocation->r_addend ? resolver->name : NULL;
    }
    if (type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT)
        return NULL;
    Elf_Scn *symbols = elf_getscn(file->elf, section->sh_link);
    GElf_Shdr header;
    GElf_Sym symbol;
    if (!gelf_getshdr(symbols, &header) ||
        !gelf_getsym(elf_file_data(symbols), (int)GELF_R_SYM(relocation->r_info), &symbol))
        return NULL;
    return elf_strptr(file->elf, header.sh_link, symbol.st_name);
}

static void read_slots(struct slots *slots, const struct elf_file *file, const char *section,
                       const struct symbol_table *functions)
{
    GElf_Shdr header;
    GElf_Rela relocation;
    Elf_Data *data = elf_file_data(elf_file_section(file, section, &header));
    for (int i = 0; gelf_getrela(data, i, &relocation); i++) {
        const char *function = relocation_target(file, &header, &relocation, functions);
        if (function && *function)
            *ARRAY_PUSH(slots->list) = (struct slot){relocation.r_offset, function};
    }
}

static int compare_slots(const void *left, const void *right)
{
    const struct slot *a = left, *b = right;
    return (a->address > b->address) - (a->address < b->address);
}

/* A stub is `[endbr64] [bnd] jmp *slot(%rip)`. Returns 0 for any other code. */
static uint64_t slot_of_stub(const uint8_t *code, size_t size, uint64_t address)
{
    int32_t displacement = 0;
    size_t at = memcmp(code, "\xf3\x0f\x1e\xfa", 4) == 0 ? 4 : 0;
    at += code[at] == 0xf2;
    size_t end = at + 2 + sizeof displacement;
    if (end > size || code[at] != 0xff || code[at + 1] != 0x25)
        return 0;
    memcpy(&displacement, code + at + 2, sizeof displacement);
    return address + end + (uint64_t)displacement;
}

static void read_stubs(struct symbol_table *stubs, const struct elf_file *file, const char *section,
                       const struct slots *slots)
{
    GElf_Shdr header;
    Elf_Data *code = elf_file_data(elf_file_section(file, section, &header));
    if (!code || !code->d_buf)
        return;
    /* Some linkers do not state the size. Then a short stub ends where the next one is found. */
    for (size_t at = 0; at + SHORT_STUB <= code->d_size; at += SHORT_STUB) {
        size_t size =
            header.sh_entsize == SHORT_STUB || at + LONG_STUB > code->d_size ? SHORT_STUB : LONG_STUB;
        struct slot key = {.address =
                               slot_of_stub((const uint8_t *)code->d_buf + at, size, header.sh_addr + at)};
        const struct slot *slot =
            bsearch(&key, slots->list.items, slots->list.count, sizeof key, compare_slots);
        if (slot)
            symbol_table_add(stubs, header.sh_addr + at, size, copy_text(slot->function));
    }
}

void plt_read(struct symbol_table *stubs, const struct elf_file *file, const struct symbol_table *functions)
{
    static const char *const sections[] = {".plt", ".plt.sec", ".plt.got"};
    struct slots slots = {0};
    read_slots(&slots, file, ".rela.plt", functions);
    read_slots(&slots, file, ".rela.dyn", functions);
    if (!slots.list.items)
        return;
    qsort(slots.list.items, slots.list.count, sizeof *slots.list.items, compare_slots);
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        read_stubs(stubs, file, sections[i], &slots);
    free(slots.list.items);
}
