/* A reader for going through much of a running process, in bounded memory. After reader_forget it reads the
 * process anew, and reader_copy_guess always does.
 * What reader_bytes returns lasts only until the next read. */
#pragma once

#include "symbolize/process/process_memory.h"

enum {
    LIVE_READER_PAGES = 512
};

struct live_reader {
    struct reader reader;
    struct process_memory *memory;
    uint32_t round;
    vm_address addresses[LIVE_READER_PAGES];
    uint8_t (*pages)[READER_PAGE_SIZE];
};

/* `live` must not move afterwards. It leaves the copies that `memory` keeps alone. */
void live_reader_init(struct live_reader *live, struct process_memory *memory);
void live_reader_deinit(struct live_reader *live);
