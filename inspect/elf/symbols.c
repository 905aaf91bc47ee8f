/* Looks a name up in one module's dynamic symbols. dlsym would take the loader's lock, might allocate, would
 * answer from the module's dependencies too, and knows only this process. */
#include "inspect/elf/image.h"

enum {
    MAX_CHAIN_LENGTH = 4096 /* ends a cycle in a damaged table */
};

struct symbol_tables {
    const struct elf_image *image;
    vm_address symbols, names, gnu_hash, classic_hash;
};

/* glibc's loader relocates a dynamic section in place. musl's does not, and the vDSO's is read-only. */
static vm_address dynamic_address(const struct elf_image *image, vm_address value)
{
    return value < image->start || value >= image->end ? value + image->bias : value;
}

static bool find_tables(const struct elf_image *image, struct symbol_tables *out)
{
    const Elf64_Phdr *segment = elf_image_segment(image, PT_DYNAMIC);
    if (!segment)
        return false;
    *out = (struct symbol_tables){.image = image};
    struct span entries = elf_image_bytes(image, image->bias + segment->p_vaddr, segment->p_filesz);
    for (Elf64_Dyn entry; span_size(entries) >= sizeof entry; entries.start += sizeof entry) {
        memcpy(&entry, entries.start, sizeof entry);
        vm_address address = dynamic_address(image, entry.d_un.d_ptr);
        if (entry.d_tag == DT_NULL)
            break;
        if (entry.d_tag == DT_SYMTAB)
            out->symbols = address;
        else if (entry.d_tag == DT_STRTAB)
            out->names = address;
        else if (entry.d_tag == DT_GNU_HASH)
            out->gnu_hash = address;
        else if (entry.d_tag == DT_HASH)
            out->classic_hash = address;
    }
    return out->symbols && out->names && (out->gnu_hash || out->classic_hash);
}

/* 0 if it cannot be read. */
static uint32_t word_at(const struct symbol_tables *tables, vm_address array, uint64_t index)
{
    uint32_t word = 0;
    elf_image_copy(tables->image, array + index * sizeof word, &word, sizeof word);
    return word;
}

/* The symbol's address if it is a definition of `name`, else 0. */
static vm_address definition(const struct symbol_tables *tables, uint32_t index, const char *name)
{
    Elf64_Sym symbol;
    if (!elf_image_copy(tables->image, tables->symbols + index * sizeof symbol, &symbol, sizeof symbol) ||
        symbol.st_shndx == SHN_UNDEF)
        return 0;
    size_t size = strlen(name) + 1;
    struct span text = elf_image_bytes(tables->image, tables->names + symbol.st_name, size);
    bool is_same = span_size(text) == size && memcmp(text.start, name, size) == 0;
    return is_same ? tables->image->bias + symbol.st_value : 0;
}

static vm_address find_by_gnu_hash(const struct symbol_tables *tables, const char *name)
{
    struct {
        uint32_t bucket_count, first_symbol, filter_size, filter_shift;
    } header; /* then the Bloom filter, the buckets and the chains */
    if (!elf_image_copy(tables->image, tables->gnu_hash, &header, sizeof header) || !header.bucket_count)
        return 0;
    vm_address buckets = tables->gnu_hash + sizeof header + header.filter_size * sizeof(uint64_t);
    uint32_t hash = 5381;
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (uint8_t)*letter;
    uint32_t index = word_at(tables, buckets, hash % header.bucket_count);
    for (int i = 0; index != STN_UNDEF && i < MAX_CHAIN_LENGTH; i++, index++) {
        uint32_t link = word_at(tables, buckets, (uint64_t)header.bucket_count + index - header.first_symbol);
        vm_address address = (link | 1) == (hash | 1) ? definition(tables, index, name) : 0;
        if (address || (link & 1))
            return address;
    }
    return 0;
}

/* The table: bucket count, symbol count; buckets; chains. */
static vm_address find_by_classic_hash(const struct symbol_tables *tables, const char *name)
{
    uint64_t bucket_count = word_at(tables, tables->classic_hash, 0);
    if (!bucket_count)
        return 0;
    uint32_t hash = 0;
    for (const char *letter = name; *letter; letter++) {
        hash = (hash << 4) + (uint8_t)*letter;
        hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
    }
    uint32_t index = word_at(tables, tables->classic_hash, 2 + hash % bucket_count);
    for (int i = 0; index != STN_UNDEF && i < MAX_CHAIN_LENGTH; i++) {
        vm_address address = definition(tables, index, name);
        if (address)
            return address;
        index = word_at(tables, tables->classic_hash, 2 + bucket_count + index);
    }
    return 0;
}

vm_address elf_image_symbol(const struct elf_image *image, const char *name)
{
    struct symbol_tables tables;
    if (!find_tables(image, &tables))
        return 0;
    return tables.gnu_hash ? find_by_gnu_hash(&tables, name) : find_by_classic_hash(&tables, name);
}
