#include "symbolize/native/dynamic_symbols.h"

struct tables {
    uint64_t symbols, names, names_size, gnu_hash, classic_hash;
};

static struct tables find_tables(const struct elf_file *file)
{
    struct tables tables = {0};
    GElf_Phdr segment;
    const uint8_t *entries = elf_file_segment(file, PT_DYNAMIC, &segment)
                                 ? elf_file_bytes(file, segment.p_vaddr, segment.p_filesz)
                                 : NULL;
    Elf64_Dyn entry = {.d_tag = DT_NEEDED};
    for (size_t at = 0; entries && at + sizeof entry <= segment.p_filesz && entry.d_tag; at += sizeof entry) {
        memcpy(&entry, entries + at, sizeof entry);
        if (entry.d_tag == DT_SYMTAB)
            tables.symbols = entry.d_un.d_ptr;
        else if (entry.d_tag == DT_STRTAB)
            tables.names = entry.d_un.d_ptr;
        else if (entry.d_tag == DT_STRSZ)
            tables.names_size = entry.d_un.d_val;
        else if (entry.d_tag == DT_GNU_HASH)
            tables.gnu_hash = entry.d_un.d_ptr;
        else if (entry.d_tag == DT_HASH)
            tables.classic_hash = entry.d_un.d_ptr;
    }
    return tables;
}

/* `words` may be NULL, which gives 0. */
static uint32_t word_at(const uint8_t *words, size_t index)
{
    return words ? (uint32_t)load_unsigned(words + index * sizeof(uint32_t), sizeof(uint32_t)) : 0;
}

/* The table is a header, a Bloom filter, the buckets and the chains.
 * The last chain ends at the last symbol. */
static size_t count_by_gnu_hash(const struct elf_file *file, uint64_t address)
{
    enum {
        HEADER_SIZE = 16,
        MAX_CHAIN_LENGTH = 4096
    };
    const uint8_t *header = elf_file_bytes(file, address, HEADER_SIZE);
    size_t bucket_count = word_at(header, 0), first_symbol = word_at(header, 1), last = 0;
    address += HEADER_SIZE + word_at(header, 2) * sizeof(uint64_t);
    const uint8_t *buckets = elf_file_bytes(file, address, bucket_count * sizeof(uint32_t));
    for (size_t i = 0; buckets && i < bucket_count; i++)
        last = word_at(buckets, i) > last ? word_at(buckets, i) : last;
    for (size_t i = 0; last && last >= first_symbol && i < MAX_CHAIN_LENGTH; i++, last++) {
        uint64_t link = address + (bucket_count + last - first_symbol) * sizeof(uint32_t);
        if (word_at(elf_file_bytes(file, link, sizeof(uint32_t)), 0) & 1)
            return last + 1;
    }
    return 0;
}

void dynamic_symbols_read(struct symbol_table *table, const struct elf_file *file)
{
    struct tables tables = find_tables(file);
    size_t count = 0;
    if (tables.gnu_hash)
        count = count_by_gnu_hash(file, tables.gnu_hash);
    else if (tables.classic_hash)
        count = word_at(elf_file_bytes(file, tables.classic_hash, 2 * sizeof(uint32_t)), 1);
    const uint8_t *symbols = count ? elf_file_bytes(file, tables.symbols, count * sizeof(Elf64_Sym)) : NULL;
    const char *names = symbols ? (const char *)elf_file_bytes(file, tables.names, tables.names_size) : NULL;
    if (!names)
        return;
    char *copy = symbol_table_keep_names(table, names, tables.names_size);
    for (size_t i = 0; i < count; i++) {
        Elf64_Sym symbol;
        memcpy(&symbol, symbols + i * sizeof symbol, sizeof symbol);
        int type = ELF64_ST_TYPE(symbol.st_info);
        if ((type == STT_FUNC || type == STT_GNU_IFUNC) && symbol.st_shndx != SHN_UNDEF &&
            symbol.st_name < tables.names_size && copy[symbol.st_name])
            *ARRAY_PUSH(table->symbols) = (struct symbol){
                .start = symbol.st_value, .size = symbol.st_size, .name = copy + symbol.st_name};
    }
}
