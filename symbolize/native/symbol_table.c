#include "symbolize/native/symbol_table.h"

#include <stdlib.h>
#include <string.h>

/* Neighbouring symbols mostly share a section. */
struct last_section {
    uint32_t index;
    GElf_Shdr header;
};

static bool is_function(Elf *elf, const GElf_Sym *symbol, struct last_section *last)
{
    int type = GELF_ST_TYPE(symbol->st_info);
    /* Assembly often leaves a global function's type out. */
    bool typeless = type == STT_NOTYPE && GELF_ST_BIND(symbol->st_info) != STB_LOCAL;
    if (type != STT_FUNC && type != STT_GNU_IFUNC && !typeless)
        return false;
    if (last->index != symbol->st_shndx && !gelf_getshdr(elf_getscn(elf, symbol->st_shndx), &last->header))
        last->header = (GElf_Shdr){0};
    last->index = symbol->st_shndx;
    const GElf_Shdr *section = &last->header;
    uint64_t offset = symbol->st_value - section->sh_addr;
    return section->sh_flags & SHF_EXECINSTR && offset < section->sh_size &&
           symbol->st_size <= section->sh_size - offset;
}

/* Linkers leave no gap between names, so a second NUL means that a hole in the file has
 * truncated this one. */
static bool is_whole_name(const Elf_Data *strings, size_t start)
{
    const char *text = strings->d_buf;
    size_t end = start < strings->d_size ? start + strnlen(text + start, strings->d_size - start) : start;
    return end + 1 == strings->d_size || (end + 1 < strings->d_size && text[end + 1] != '\0');
}

char *symbol_table_keep_names(struct symbol_table *table, const char *names, size_t size)
{
    char *copy = copy_bytes(names, size);
    *ARRAY_PUSH(table->strings) = copy;
    return copy;
}

bool symbol_table_read(struct symbol_table *table, const struct elf_file *file, const char *section)
{
    GElf_Shdr header, strings_header;
    Elf_Data *symbols = elf_file_data(elf_file_section(file, section, &header));
    Elf_Scn *strings_section = symbols ? elf_getscn(file->elf, header.sh_link) : NULL;
    if (!gelf_getshdr(strings_section, &strings_header) || strings_header.sh_type != SHT_STRTAB)
        return false;
    Elf_Data *strings = elf_file_data(strings_section);
    if (!strings)
        return false;
    char *names = symbol_table_keep_names(table, strings->d_buf, strings->d_size);

    size_t before = table->symbols.count;
    struct last_section section_at_hand = {0};
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(symbols, i, &symbol); i++) {
        if (!is_function(file->elf, &symbol, &section_at_hand) || !is_whole_name(strings, symbol.st_name))
            continue;
        char *name = names + symbol.st_name;
        *strchrnul(name, '@') = '\0'; /* a version, as in memcpy@@GLIBC_2.14 */
        if (*name)
            *ARRAY_PUSH(table->symbols) = (struct symbol){.start = symbol.st_value,
                                                          .size = symbol.st_size,
                                                          .name = name,
                                                          .local = GELF_ST_BIND(symbol.st_info) == STB_LOCAL};
    }
    return table->symbols.count > before;
}

void symbol_table_add(struct symbol_table *table, uint64_t start, uint64_t size, char *name)
{
    *ARRAY_PUSH(table->strings) = name;
    *ARRAY_PUSH(table->symbols) = (struct symbol){.start = start, .size = size, .name = name};
}

static int compare_numbers(uint64_t left, uint64_t right)
{
    return (left > right) - (left < right);
}

/* Among aliases, the name that a programmer would have written comes first: malloc before __libc_malloc. */
static int compare_aliases(const struct symbol *a, const struct symbol *b)
{
    int order = compare_numbers(a->size == 0, b->size == 0);
    if (!order)
        order = compare_numbers(a->local, b->local);
    if (!order)
        order = compare_numbers(strspn(a->name, "_"), strspn(b->name, "_"));
    if (!order)
        order = compare_numbers(strlen(a->name), strlen(b->name));
    return order ? order : strcmp(a->name, b->name);
}

/* A radix sort, since qsort took half the time of reading a table. */
static void sort_by_start(struct symbol_table *table)
{
    enum {
        DIGIT_BITS = 11,
        DIGITS = 1 << DIGIT_BITS
    };
    size_t count = table->symbols.count;
    struct symbol *from = table->symbols.items, *to = reallocate(NULL, count, sizeof *to);
    uint64_t varying = 0;
    for (size_t i = 0; i < count; i++)
        varying |= from[i].start ^ from[0].start;
    for (unsigned shift = 0; shift < 64 && varying >> shift; shift += DIGIT_BITS) {
        size_t places[DIGITS + 1] = {0};
        for (size_t i = 0; i < count; i++)
            places[(from[i].start >> shift) % DIGITS + 1]++;
        for (size_t digit = 1; digit < DIGITS; digit++)
            places[digit] += places[digit - 1];
        for (size_t i = 0; i < count; i++)
            to[places[(from[i].start >> shift) % DIGITS]++] = from[i];
        struct symbol *sorted = to;
        to = from;
        from = sorted;
    }
    free(to);
    table->symbols.items = from;
    table->symbols.capacity = count;
}

void symbol_table_sort(struct symbol_table *table, const struct unwind_entries *entries)
{
    size_t kept = 0;
    uint64_t reach = 0;
    if (!table->symbols.count)
        return;
    sort_by_start(table);
    struct symbol *symbols = table->symbols.items;
    for (size_t i = 0; i < table->symbols.count;) {
        struct symbol symbol = symbols[i];
        while (++i < table->symbols.count && symbols[i].start == symbol.start)
            symbol = compare_aliases(&symbols[i], &symbol) < 0 ? symbols[i] : symbol;
        const struct unwind_entry *entry = symbol.size ? NULL : unwind_entries_find(entries, symbol.start);
        if (entry)
            symbol.size = entry->start + entry->size - symbol.start;
        if (symbol.start + symbol.size > reach)
            reach = symbol.start + symbol.size;
        symbol.reach = reach;
        symbols[kept++] = symbol;
    }
    table->symbols.count = kept;
}

const struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address)
{
    const struct symbol *symbols = table->symbols.items;
    size_t low = 0, high = table->symbols.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (symbols[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low > 0 && symbols[low - 1].reach > address; low--)
        if (address - symbols[low - 1].start < symbols[low - 1].size)
            return &symbols[low - 1];
    return NULL;
}

void symbol_table_deinit(struct symbol_table *table)
{
    for (size_t i = 0; i < table->strings.count; i++)
        free(table->strings.items[i]);
    free(table->strings.items);
    free(table->symbols.items);
    *table = (struct symbol_table){0};
}
