#include "agent/sampler/fork_gate.h"

#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/state/signal_mask.h"

/* Both counts share one word, so that a fork's child never inherits a user that was about to back off. */
enum {
    ONE_USER = 1,
    ONE_HOLD = 1 << 16
};
static _Atomic unsigned users_and_holds;

bool fork_gate_enter(uint64_t *signal_mask)
{
    *signal_mask = change_signal_mask(SIG_BLOCK, ~UINT64_C(0));
    unsigned seen = atomic_load(&users_and_holds);
    while (seen < ONE_HOLD)
        if (atomic_compare_exchange_weak(&users_and_holds, &seen, seen + ONE_USER))
            return true;
    change_signal_mask(SIG_SETMASK, *signal_mask);
    return false;
}

void fork_gate_leave(uint64_t signal_mask)
{
    atomic_fetch_sub(&users_and_holds, ONE_USER);
    change_signal_mask(SIG_SETMASK, signal_mask);
}

const struct unwind_guard fork_gate_guard = {fork_gate_enter, fork_gate_leave};

void fork_gate_close(void)
{
    atomic_fetch_add(&users_and_holds, ONE_HOLD);
    while (atomic_load(&users_and_holds) % ONE_HOLD)
        syscall(SYS_sched_yield);
}

void fork_gate_open(void)
{
    atomic_fetch_sub(&users_and_holds, ONE_HOLD);
}

void fork_gate_reset(void)
{
    atomic_store(&users_and_holds, 0);
}
