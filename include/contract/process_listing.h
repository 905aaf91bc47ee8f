/* What the recorder reads in a process's own memory to find threads that have never leased a ring.
 * It lies at session.listing_offset from the start of the agent's library. */
#pragma once

#include <stdatomic.h>

#include "contract/record_owner.h"

struct thread_listing {
    struct thread_listing *next;
    _Atomic int32_t tid; /* 0 in an entry that no thread uses */
    struct record_thread identity;
};

struct process_listing {
    struct session *_Atomic session; /* that the threads follow, or NULL */
    struct thread_listing *_Atomic threads;
    struct record_process identity;
};
