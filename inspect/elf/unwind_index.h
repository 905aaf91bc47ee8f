/* .eh_frame_hdr: a table of a module's functions, sorted by address, with the FDE of each. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum {
    UNWIND_INDEX_HEADER_SIZE = 12 /* the rows follow it */
};

/* Both are offsets from the start of the header. */
struct unwind_index_row {
    int32_t function, entry;
};

/* For a module that has no header: rows in our own memory, which count from `base`. */
struct made_unwind_index {
    struct unwind_index_row *rows;
    size_t count;
    uint64_t base;
};

/* The number of rows, or 0 unless the header has the one form that linkers write: version 1, then the
 * encodings of .eh_frame's address (pc-relative int32), the count (uint32) and the rows (relative int32). */
static inline uint32_t unwind_index_count(const uint8_t header[UNWIND_INDEX_HEADER_SIZE])
{
    static const uint8_t usual_form[] = {1, 0x1b, 0x03, 0x3b};
    uint32_t count;
    memcpy(&count, header + UNWIND_INDEX_HEADER_SIZE - sizeof count, sizeof count);
    return memcmp(header, usual_form, sizeof usual_form) == 0 ? count : 0;
}

static inline struct unwind_index_row unwind_index_row(const uint8_t *rows, size_t number)
{
    struct unwind_index_row row;
    memcpy(&row, rows + number * sizeof row, sizeof row);
    return row;
}
