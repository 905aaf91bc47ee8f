/* A ptrace stop interrupts a blocking transfer as a signal does: it returns a short count of bytes, messages
 * or events. This works out the calls that do the rest, so that the program sees what it would have seen. */
#pragma once

#include "symbolize/process/thread_status.h"

/* The next part of a transfer. Its result is added to the count. */
struct transfer_part {
    struct system_call call;
    uint64_t size; /* its result, if it is whole */
    bool may_time_out;
};

/* A quick test that needs no first argument. Only a call that passes it may go to short_transfer_rest. */
bool transfer_may_be_short(const struct system_call *call, int64_t result);

/* Whether the call's first argument may be a socket on which it waits. */
bool call_may_wait_on_socket(long number);

/* Whether a stop that comes just after the call's own timeout would look as if it had cut the call. */
bool timeout_looks_like_cut(pid_t tid, const struct system_call *call);

/* `call` has transferred `done`. Returns false if nothing is left, or if the call could have returned that
 * count anyway. */
bool short_transfer_rest(pid_t tid, const struct system_call *call, uint64_t done, struct transfer_part *out);
