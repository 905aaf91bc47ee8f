#include "symbolize/target/range_reader.h"

enum {
    /* A damaged header may give any size. */
    MAX_RANGE_SIZE = 1 << 30
};

static const uint8_t *map_range(struct reader *reader, vm_address address, size_t size)
{
    struct range_reader *ranges = reader->context;
    for (size_t i = 0; i < ranges->ranges.count; i++)
        if (ranges->ranges.items[i].address == address && ranges->ranges.items[i].size == size)
            return ranges->ranges.items[i].bytes;
    uint8_t *bytes = size <= MAX_RANGE_SIZE ? allocate(size + 1, 1) : NULL;
    if (!bytes || !reader_copy(ranges->source, address, bytes, size)) {
        free(bytes);
        ranges->has_failed = true;
        return NULL;
    }
    *ARRAY_PUSH(ranges->ranges) = (struct copied_range){address, size, bytes};
    return bytes;
}

void range_reader_init(struct range_reader *ranges, struct reader *source)
{
    *ranges = (struct range_reader){.reader = {.map_range = map_range, .context = ranges}, .source = source};
}

void range_reader_deinit(struct range_reader *ranges)
{
    for (size_t i = 0; i < ranges->ranges.count; i++)
        free(ranges->ranges.items[i].bytes);
    free(ranges->ranges.items);
}
