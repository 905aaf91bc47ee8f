/* A stop ends a blocking read or write as a signal does: with the count so far. This works out the calls
 * that do the rest, so that the program gets the count that it would have got. */
#pragma once

#include "symbolize/process/thread_status.h"

/* `call` has moved `done` bytes. Returns false if that is all, or if the call may end there by itself. */
bool short_transfer_rest(pid_t tid, const struct system_call *call, uint64_t done, struct system_call *rest);
