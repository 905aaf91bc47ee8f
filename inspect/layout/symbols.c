/* Looks a name up in one module's dynamic symbols. dlsym would take the loader's lock, might allocate, and
 * would answer from the module's dependencies too. */
#include "inspect/layout/image.h"

struct symbol_tables {
    const ElfW(Sym) * symbols;
    const char *names;
    const uint32_t *gnu_hash, *classic_hash;
};

/* The loader relocates a dynamic section in place, unless it is read-only as the vDSO's is. */
static const void *dynamic_pointer(const struct lua_module *module, vm_address value)
{
    if (value < module->start || value >= module->end)
        value += module->bias;
    return span_size(image_from(module, value)) ? bytes_at(value) : NULL;
}

static bool find_tables(const struct lua_module *module, struct symbol_tables *out)
{
    const ElfW(Phdr) *segment = image_segment(module, PT_DYNAMIC);
    if (!segment)
        return false;
    *out = (struct symbol_tables){0};
    const ElfW(Dyn) *entry = (const void *)bytes_at(module->bias + segment->p_vaddr);
    for (; entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == DT_SYMTAB)
            out->symbols = dynamic_pointer(module, entry->d_un.d_ptr);
        else if (entry->d_tag == DT_STRTAB)
            out->names = dynamic_pointer(module, entry->d_un.d_ptr);
        else if (entry->d_tag == DT_GNU_HASH)
            out->gnu_hash = dynamic_pointer(module, entry->d_un.d_ptr);
        else if (entry->d_tag == DT_HASH)
            out->classic_hash = dynamic_pointer(module, entry->d_un.d_ptr);
    }
    return out->symbols && out->names && (out->gnu_hash || out->classic_hash);
}

static bool defines(const struct symbol_tables *tables, uint32_t index, const char *name)
{
    const ElfW(Sym) *symbol = &tables->symbols[index];
    return symbol->st_shndx != SHN_UNDEF && strcmp(tables->names + symbol->st_name, name) == 0;
}

/* The table: bucket count, first hashed symbol, words of Bloom filter, shift; filter; buckets; chains. */
static uint32_t find_by_gnu_hash(const struct symbol_tables *tables, const char *name)
{
    const uint32_t *header = tables->gnu_hash;
    if (header[0] == 0)
        return STN_UNDEF;
    const uint32_t *buckets = header + 4 + 2 * (size_t)header[2];
    const uint32_t *chains = buckets + header[0];
    uint32_t hash = 5381;
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (uint8_t)*letter;
    for (uint32_t index = buckets[hash % header[0]]; index != STN_UNDEF; index++) {
        uint32_t link = chains[index - header[1]];
        if ((link | 1) == (hash | 1) && defines(tables, index, name))
            return index;
        if (link & 1)
            break;
    }
    return STN_UNDEF;
}

/* The table: bucket count, symbol count; buckets; chains. */
static uint32_t find_by_classic_hash(const struct symbol_tables *tables, const char *name)
{
    const uint32_t *header = tables->classic_hash;
    if (header[0] == 0)
        return STN_UNDEF;
    const uint32_t *chains = header + 2 + header[0];
    uint32_t hash = 0;
    for (const char *letter = name; *letter; letter++) {
        hash = (hash << 4) + (uint8_t)*letter;
        hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
    }
    uint32_t index = header[2 + hash % header[0]];
    while (index != STN_UNDEF && !defines(tables, index, name))
        index = chains[index];
    return index;
}

vm_address lua_module_symbol(const struct lua_module *module, const char *name)
{
    struct symbol_tables tables;
    if (!find_tables(module, &tables))
        return 0;
    uint32_t index = tables.gnu_hash ? find_by_gnu_hash(&tables, name) : find_by_classic_hash(&tables, name);
    return index == STN_UNDEF ? 0 : module->bias + tables.symbols[index].st_value;
}
