/* A ptrace stop interrupts a blocking read or write as a signal does: it returns a short count. This works
 * out the calls that transfer the rest, so that the program sees the count that it would have seen. */
#pragma once

#include "symbolize/process/thread_status.h"

/* A quick test that needs no first argument. Only a call that passes it may go to short_transfer_rest. */
bool transfer_may_be_short(const struct system_call *call, uint64_t done);

/* `call` has transferred `done` bytes. Returns false if nothing is left, or if the call could have returned
 * that count anyway. */
bool short_transfer_rest(pid_t tid, const struct system_call *call, uint64_t done, struct system_call *rest);
