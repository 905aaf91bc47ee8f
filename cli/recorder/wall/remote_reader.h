/* A reader of another process's memory. */
#pragma once

#include <sys/types.h>

#include "agent/signal/reader.h"

enum {
    REMOTE_PAGES = 1024
};

/* The pages that one walk has copied. Walks take turns, so all readers can share one. */
struct remote_pages {
    pid_t pid;
    uint32_t count;
    vm_address addresses[REMOTE_PAGES];
    uint8_t bytes[REMOTE_PAGES][READER_PAGE_SIZE];
};

void reader_init_remote(struct reader *reader, struct remote_pages *pages);

/* Drops the copies, and aims at `pid`. The reader has to forget them too, as a walk makes it do. */
void remote_pages_begin(struct remote_pages *pages, pid_t pid);

bool remote_copy(pid_t pid, vm_address address, void *out, size_t size);
