#include "inspect/layout/search.h"

/* Empty unless the segment is loaded, and read-only. */
static struct span constant_segment(const struct lua_module *module, size_t index)
{
    const struct elf_image *image = &module->image;
    const Elf64_Phdr *segment = &image->segments[index];
    bool is_constant = segment->p_type == PT_LOAD && (segment->p_flags & (PF_R | PF_W)) == PF_R;
    return elf_image_bytes(image, image->bias + segment->p_vaddr, is_constant ? segment->p_filesz : 0);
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
    for (size_t i = module->image.segment_count; i-- > 0;) {
        struct span segment = constant_segment(module, i);
        const uint8_t *found = search_part(segment, segment, query);
        if (found)
            return found;
    }
    return NULL;
}

const uint8_t *image_search_near(const struct lua_module *module, const uint8_t *anchor, ptrdiff_t reach,
                                 const struct image_query *query)
{
    for (size_t i = module->image.segment_count; i-- > 0;) {
        struct span segment = constant_segment(module, i);
        if ((uintptr_t)anchor - (uintptr_t)segment.start >= span_size(segment))
            continue;
        struct span part = {anchor - segment.start > reach ? anchor - reach : segment.start,
                            segment.end - anchor > reach ? anchor + reach : segment.end};
        return search_part(part, segment, query);
    }
    return NULL;
}
