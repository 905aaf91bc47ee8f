#include "symbolize/target/made_unwind_index.h"

#include "base/allocate.h"

enum {
    /* Fewer could be data that only looks like them. */
    LEAST_FUNCTIONS = 16,
    ENTRY_HEAD_SIZE = 12,
    /* A segment that is so much larger than the code holds only data, such as ICU's 30 MB. To search it would
     * take long, and would bring all of it into the process's memory. */
    MOST_BYTES_A_BYTE_OF_CODE = 1024
};

typedef ARRAY(struct unwind_index_row) row_list;

/* An entry is its length, then 0 in a CIE. An FDE has the distance back to its CIE there, and then that to
 * its function. Returns where the entries end. */
static size_t read_entries(const struct elf_image *image, vm_address address, struct span bytes, size_t first,
                           row_list *rows)
{
    size_t at = first;
    while (at + ENTRY_HEAD_SIZE <= span_size(bytes)) {
        uint64_t length = load_unsigned(bytes.start + at, 4);
        uint64_t to_cie = load_unsigned(bytes.start + at + 4, 4);
        vm_address function = member(address + at + 8, (int32_t)load_unsigned(bytes.start + at + 8, 4));
        if (length < 8 || length % 4 || to_cie > at + 4 - first)
            break;
        if (to_cie && function >= image->start && function < image->end)
            *ARRAY_PUSH(*rows) = (struct unwind_index_row){(int32_t)(function - image->start),
                                                           (int32_t)(address + at - image->start)};
        at += 4 + length;
    }
    return at;
}

static void search_segment(const struct elf_image *image, const Elf64_Phdr *segment, row_list *rows)
{
    /* What follows the length in the first CIE: its id, version and augmentation. */
    static const char first_cie[] = "\0\0\0\0\1zR";
    vm_address address = image->bias + segment->p_vaddr;
    struct span bytes = elf_image_bytes(image, address, segment->p_filesz);
    for (size_t at = 4; at < span_size(bytes) && rows->count < LEAST_FUNCTIONS;) {
        const uint8_t *found = memmem(bytes.start + at, span_size(bytes) - at, first_cie, sizeof first_cie);
        rows->count = 0;
        if (!found)
            return;
        at = (size_t)(found - bytes.start);
        size_t end = read_entries(image, address, bytes, at - 4, rows);
        at = end > at ? end : at + 1;
    }
}

static int compare_functions(const void *left, const void *right)
{
    const struct unwind_index_row *a = left, *b = right;
    return (a->function > b->function) - (a->function < b->function);
}

static uint64_t code_size(const struct elf_image *image)
{
    uint64_t size = 0;
    for (size_t i = 0; i < image->segment_count; i++)
        if (image->segments[i].p_type == PT_LOAD && image->segments[i].p_flags & PF_X)
            size += image->segments[i].p_filesz;
    return size;
}

struct made_unwind_index make_unwind_index(const struct elf_image *image)
{
    row_list rows = {0};
    bool is_in_reach = image->end - image->start <= INT32_MAX;
    uint64_t code = code_size(image);
    for (size_t i = image->segment_count; is_in_reach && i-- > 0 && rows.count < LEAST_FUNCTIONS;) {
        const Elf64_Phdr *segment = &image->segments[i];
        if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W) &&
            segment->p_filesz / MOST_BYTES_A_BYTE_OF_CODE < code)
            search_segment(image, segment, &rows);
    }
    if (rows.count < LEAST_FUNCTIONS) {
        free(rows.items);
        return (struct made_unwind_index){0};
    }
    qsort(rows.items, rows.count, sizeof *rows.items, compare_functions);
    return (struct made_unwind_index){rows.items, rows.count, image->start};
}
