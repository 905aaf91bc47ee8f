#include "symbolize/native/unwind_entries.h"

#include <stdlib.h>
#include <string.h>

#include "inspect/elf/unwind_index.h"

/* The head of an entry in .eh_frame, as compilers write it for all but the large code model. */
struct entry_head {
    uint32_t length, common_entry;
    int32_t start; /* relative to this field */
    uint32_t size;
};

static const uint8_t *read_rows(const struct elf_file *file, uint64_t address, size_t *count)
{
    const uint8_t *header = elf_file_bytes(file, address, UNWIND_INDEX_HEADER_SIZE);
    *count = header ? unwind_index_count(header) : 0;
    if (!*count)
        return NULL;
    return elf_file_bytes(file, address + UNWIND_INDEX_HEADER_SIZE, *count * sizeof(struct unwind_index_row));
}

static void append_in_order(struct unwind_entries *entries, struct unwind_entry entry)
{
    size_t count = entries->sorted.count;
    if (!count || entries->sorted.items[count - 1].start <= entry.start)
        *ARRAY_PUSH(entries->sorted) = entry;
}

void unwind_entries_read(struct unwind_entries *entries, const struct elf_file *file)
{
    GElf_Phdr segment;
    size_t count = 0;
    if (!elf_file_segment(file, PT_GNU_EH_FRAME, &segment))
        return;
    const uint8_t *rows = read_rows(file, segment.p_vaddr, &count);
    if (!rows)
        return;

    int64_t first = INT32_MAX, last = INT32_MIN;
    for (size_t i = 0; i < count; i++) {
        int32_t entry = unwind_index_row(rows, i).entry;
        first = entry < first ? entry : first;
        last = entry > last ? entry : last;
    }
    struct entry_head head;
    const uint8_t *heads =
        elf_file_bytes(file, segment.p_vaddr + (uint64_t)first, (size_t)(last - first) + sizeof head);
    for (size_t i = 0; heads && i < count; i++) {
        struct unwind_index_row row = unwind_index_row(rows, i);
        memcpy(&head, heads + (row.entry - first), sizeof head);
        /* If an FDE and its index row agree on the start address, the FDE has the encoding that we assume. */
        if (row.entry + (int64_t)offsetof(struct entry_head, start) + head.start == row.function)
            append_in_order(entries,
                            (struct unwind_entry){segment.p_vaddr + (uint64_t)row.function, head.size});
    }
}

void unwind_entries_deinit(struct unwind_entries *entries)
{
    free(entries->sorted.items);
    *entries = (struct unwind_entries){0};
}

static int compare_with_entry(const void *key, const void *element)
{
    uint64_t address = *(const uint64_t *)key;
    const struct unwind_entry *entry = element;
    return address < entry->start ? -1 : address - entry->start >= entry->size;
}

const struct unwind_entry *unwind_entries_find(const struct unwind_entries *entries, uint64_t address)
{
    if (!entries->sorted.count)
        return NULL;
    return bsearch(&address, entries->sorted.items, entries->sorted.count, sizeof *entries->sorted.items,
                   compare_with_entry);
}
