/* A copy of a process's own memory, and its reader. All that is slow is done before or after the copying, so
 * that the process is held no longer than it must be. */
#pragma once

#include "symbolize/heap/address_map.h"
#include "symbolize/process/process_memory.h"
#include "symbolize/vm/vm_search.h"

struct copied_run {
    vm_address start;
    const uint8_t *bytes;
    size_t size;
};

struct snapshot {
    struct reader reader;
    struct process_memory *source;
    bool copies_on_demand; /* set it to have a read copy what is missing */
    uint64_t size;         /* copied so far */
    ARRAY(struct copied_run) runs;
    ARRAY(struct address_range) anonymous; /* where a page that was not copied holds zeroes */
    ARRAY(struct pool) pools;
    size_t indexed_runs;
    struct address_map pages;
};

/* Allocates and touches `expected_size` bytes now, so that the copying has no page faults. Returns false if
 * there is not enough memory. Deinit `snapshot` in either case, and do not move it afterwards. */
bool snapshot_init(struct snapshot *snapshot, struct process_memory *source, uint64_t expected_size);
void snapshot_deinit(struct snapshot *snapshot);

/* Copies each private, writable page that the process has ever touched. */
void snapshot_copy_all(struct snapshot *snapshot);
