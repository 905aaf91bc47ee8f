/* Gives any reader a map_range, by copying. */
#pragma once

#include "base/allocate.h"
#include "inspect/memory/reader.h"

struct copied_range {
    vm_address address;
    size_t size;
    uint8_t *bytes;
};

struct range_reader {
    struct reader reader;
    struct reader *source;
    ARRAY(struct copied_range) ranges;
    bool has_failed;
};

/* `ranges` must not move afterwards. What it maps lasts until range_reader_deinit. */
void range_reader_init(struct range_reader *ranges, struct reader *source);
void range_reader_deinit(struct range_reader *ranges);
