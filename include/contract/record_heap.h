/* What becomes of sampled allocations. A block may be freed by another thread, and so in another ring. */
#pragma once

#include <stdint.h>

enum heap_event {
    HEAP_ALLOCATED, /* the sample before this record was a block's */
    HEAP_FREED,
    HEAP_OPENED,    /* a VM's allocations are sampled from now on */
    HEAP_COLLECTED, /* its collector has finished a cycle */
    HEAP_CLOSED,    /* it is being closed; all that it holds counts as it is now */
};

struct record_heap {
    uint64_t event;
    /* A block's number, which no other block of the process has; or the address of the global_State. */
    uint64_t subject;
};
