#include "agent/signal/unwind_entry_points.h"

#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/signal/unwind_library.h"

struct unwind_entry_points unwind_entry_points;

/* One word, so that a fork's child never inherits a user that was about to back off. */
enum {
    ONE_USER = 1,
    ONE_HOLD = 1 << 16
};
static _Atomic unsigned users_and_holds;

bool unwind_library_enter(void)
{
    unsigned seen = atomic_load(&users_and_holds);
    while (seen < ONE_HOLD)
        if (atomic_compare_exchange_weak(&users_and_holds, &seen, seen + ONE_USER))
            return true;
    return false;
}

void unwind_library_leave(void)
{
    atomic_fetch_sub(&users_and_holds, ONE_USER);
}

void unwind_library_hold(void)
{
    atomic_fetch_add(&users_and_holds, ONE_HOLD);
    while (atomic_load(&users_and_holds) % ONE_HOLD)
        syscall(SYS_sched_yield);
}

void unwind_library_release(void)
{
    atomic_fetch_sub(&users_and_holds, ONE_HOLD);
}
