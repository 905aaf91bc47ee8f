#include "inspect/layout/image.h"

static struct span segment_span(const struct lua_module *module, const ElfW(Phdr) * segment)
{
    const uint8_t *start = bytes_at(module->bias + segment->p_vaddr);
    return (struct span){start, start + segment->p_filesz};
}

const ElfW(Phdr) * image_segment(const struct lua_module *module, uint32_t type)
{
    for (size_t i = 0; i < module->segment_count; i++)
        if (module->segments[i].p_type == type)
            return &module->segments[i];
    return NULL;
}

static struct span segment_around(const struct lua_module *module, vm_address address)
{
    for (size_t i = 0; i < module->segment_count; i++) {
        const ElfW(Phdr) *segment = &module->segments[i];
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_R) &&
            address - module->bias - segment->p_vaddr < segment->p_filesz)
            return segment_span(module, segment);
    }
    return (struct span){bytes_at(address), bytes_at(address)};
}

struct span image_from(const struct lua_module *module, vm_address address)
{
    return (struct span){bytes_at(address), segment_around(module, address).end};
}

static const uint8_t *search_part(struct span part, struct span segment, const struct image_query *query)
{
    while (span_size(part) >= query->size) {
        const uint8_t *found = memmem(part.start, span_size(part), query->bytes, query->size);
        if (!found || !query->accept || query->accept(found, segment, query->context))
            return found;
        part.start = found + 1;
    }
    return NULL;
}

/* Last segment first: constants follow the code, in a segment of their own or in the same one. */
const uint8_t *image_search(const struct lua_module *module, const struct image_query *query)
{
    for (size_t i = module->segment_count; i-- > 0;) {
        const ElfW(Phdr) *header = &module->segments[i];
        if (header->p_type != PT_LOAD || (header->p_flags & (PF_R | PF_W)) != PF_R)
            continue;
        struct span segment = segment_span(module, header);
        const uint8_t *found = search_part(segment, segment, query);
        if (found)
            return found;
    }
    return NULL;
}

const uint8_t *image_search_near(const struct lua_module *module, const uint8_t *anchor, ptrdiff_t reach,
                                 const struct image_query *query)
{
    struct span segment = segment_around(module, (uintptr_t)anchor);
    struct span part = segment;
    if (anchor - part.start > reach)
        part.start = anchor - reach;
    if (part.end - anchor > reach)
        part.end = anchor + reach;
    return search_part(part, segment, query);
}
