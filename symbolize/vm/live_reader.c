#include "symbolize/vm/live_reader.h"

/* When a page's buffer is reused, its entry in the reader must be replaced too. */
_Static_assert(LIVE_READER_PAGES % READER_PAGES == 0, "pages that share a buffer share an entry");

static bool copy_now(struct reader *reader, vm_address address, void *out, size_t size)
{
    const struct live_reader *live = reader->context;
    return process_memory_read(live->memory, address, out, size) == size;
}

static const uint8_t *map_page(struct reader *reader, vm_address page)
{
    struct live_reader *live = reader->context;
    if (live->round != reader->round)
        memset(live->addresses, 0, sizeof live->addresses);
    live->round = reader->round;
    size_t index = page / READER_PAGE_SIZE % LIVE_READER_PAGES;
    /* A page is read whole or not at all, so a failure leaves the buffer as it was. */
    if (live->addresses[index] != page && !copy_now(reader, page, live->pages[index], READER_PAGE_SIZE))
        return NULL;
    live->addresses[index] = page;
    return live->pages[index];
}

void live_reader_init(struct live_reader *live, struct process_memory *memory)
{
    *live = (struct live_reader){
        .reader = {.map_page = map_page, .copy_guess = copy_now, .context = live, .round = 1},
        .memory = memory,
        .pages = allocate(LIVE_READER_PAGES, READER_PAGE_SIZE)};
}

void live_reader_deinit(struct live_reader *live)
{
    free(live->pages);
}
