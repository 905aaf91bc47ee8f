/* Events in the life of sampled allocations. Another thread may free a block, so its events can be
 * in different rings. */
#pragma once

#include <stdint.h>

enum heap_event {
    HEAP_ALLOCATED, /* the sample before this record allocated the block */
    HEAP_FREED,
    HEAP_OPENED,    /* a VM's allocations are sampled from now on */
    HEAP_COLLECTED, /* its collector has finished a cycle */
    HEAP_CLOSED,    /* it is being closed; its blocks keep their present state */
};

struct record_heap {
    uint64_t event;
    /* A block's number, unique in the process, or the address of the global_State. */
    uint64_t subject;
};
