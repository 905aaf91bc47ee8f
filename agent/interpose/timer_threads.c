/* A SIGEV_THREAD timer runs its callback in a thread that libc creates internally, with every signal blocked.
 * No signal can reach that thread, so we wrap the callback and create the thread's timers there. */
#include <errno.h>
#include <stdatomic.h>

#include "agent/lifecycle/life.h"
#include "agent/lifecycle/threads.h"
#include "agent/linking/next.h"

typedef void (*notify_function)(union sigval);

/* A callback may start after its timer has been deleted, so there is no per-timer state. Instead, each
 * callback of the host's gets a permanent entry point of its own. */
#define ENTRY_POINTS(ROW) ROW(0) ROW(1) ROW(2) ROW(3) ROW(4) ROW(5) ROW(6) ROW(7)
#define ENTRY_NAME(index) enter_##index,
#define ENTRY_DEFINITION(index)                                                                              \
    static void enter_##index(union sigval value)                                                            \
    {                                                                                                        \
        enter(index, value);                                                                                 \
    }

static void enter(size_t index, union sigval value);
ENTRY_POINTS(ENTRY_DEFINITION)

static const notify_function entry_points[] = {ENTRY_POINTS(ENTRY_NAME)};
static _Atomic notify_function functions[sizeof entry_points / sizeof *entry_points];

static void enter(size_t index, union sigval value)
{
    int saved_errno = errno;
    if (life_is_awake())
        threads_cover_here();
    errno = saved_errno;
    functions[index](value);
}

/* Returns the function itself if all entry points are taken. */
static notify_function entry_point_for(notify_function function)
{
    for (size_t i = 0; i < sizeof entry_points / sizeof *entry_points; i++) {
        notify_function present = NULL;
        if (atomic_compare_exchange_strong(&functions[i], &present, function) || present == function)
            return entry_points[i];
    }
    return function;
}

int timer_create(clockid_t clock, struct sigevent *event, timer_t *timer)
{
    if (!event || event->sigev_notify != SIGEV_THREAD || !event->sigev_notify_function)
        return NEXT(timer_create)(clock, event, timer);
    struct sigevent changed = *event;
    changed.sigev_notify_function = entry_point_for(event->sigev_notify_function);
    return NEXT(timer_create)(clock, &changed, timer);
}
