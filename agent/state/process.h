/* This process: who it is, what it has loaded, and the session that it records to. Async-signal-safe. */
#pragma once

#include "contract/process_listing.h"
#include "contract/session.h"
#include "inspect/memory/target.h"

extern struct process_listing this_process __attribute__((visibility("hidden")));
extern struct target own_view __attribute__((visibility("hidden")));

/* The result stays mapped, but a stop can make the next call return NULL. */
static inline struct session *current_session(void)
{
    return atomic_load_explicit(&this_process.session, memory_order_acquire);
}

/* Asks the recorder of the current session to report the problem to the user. */
void note_problem(enum session_problem problem);

/* False in the child of vfork or a raw clone, which shares or copies our memory and runs no fork handlers. */
bool is_own_process(void);
