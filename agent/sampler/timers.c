#include "agent/sampler/timers.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "agent/sampler/fork_gate.h"
#include "agent/state/allowed_calls.h"
#include "agent/state/process.h"
#include "agent/state/signal_mask.h"
#include "base/hash.h"
#include "contract/task_clock.h"

/* The tick of a thread that is idle or has not been in the kernel lately. Like every period here it is not a
 * round number, to avoid lockstep with the host. */
#define SLOW_TICK (20 * MILLISECOND + 300000)
/* The scheduler's tick on most kernels. */
#define USUAL_TICK (4 * MILLISECOND)

#ifndef sigev_notify_thread_id /* glibc names it from 2.41 on */
#define sigev_notify_thread_id _sigev_un._tid
#endif

enum {
    PERF_PAGE_SIZE = sizeof(struct perf_event_mmap_page), /* the kernel rounds it up to one page */
    SHORTEST_PERF_PERIOD = 50000,                         /* well above what a signal takes */
    REST_FACTOR = 3,
    LONG_CALL = 200000,
    /* Kernel time is held for up to this many ticks, in the hope that one gives it a stack. */
    TICKS_OF_CREDIT = 6,
    QUIET_TICKS_BEFORE_SLOWING = 25
};

static uint64_t cpu_time(void)
{
    return read_clock(CLOCK_THREAD_CPUTIME_ID);
}

static uint64_t larger(uint64_t one, uint64_t other)
{
    return one > other ? one : other;
}

static void open_account(struct timers *timers, uint64_t period, uint64_t first, uint64_t now)
{
    timers->period = period;
    timers->accounted = now + first - period;
    timers->last_tick = now;
    timers->last_owed = 0;
    timers->held_back = timers->held_back_a_signal = timers->signals_since_tick = 0;
    timers->quiet_ticks = timers->surplus = 0;
    timers->deferred = timers->last_cost = timers->rests_until = 0;
}

bool timers_init(struct timers *timers, pid_t tid)
{
    /* How the kernel numbers the CPU clock of a thread. */
    enum {
        SCHEDULER_CLOCK_OF_THREAD = 6
    };
    clockid_t clock = (clockid_t)(~(uint32_t)tid << 3 | SCHEDULER_CLOCK_OF_THREAD);
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID,
                             .sigev_signo = sampling_signal(),
                             .sigev_value.sival_ptr = &this_process};
    event.sigev_notify_thread_id = tid;
    timers->tick = -1;
    timers->tick_interval = 0;
    timers->perf_page = NULL;
    timers->perf_is_new = timers->perf_was_used = timers->perf_failed = false;
    open_account(timers, 0, 0, 0);
    return syscall(SYS_timer_create, clock, &event, &timers->tick) == 0;
}

static void close_perf(struct timers *timers)
{
    if (timers->perf_page)
        syscall(SYS_munmap, timers->perf_page, PERF_PAGE_SIZE);
    timers->perf_page = NULL;
}

void timers_deinit(struct timers *timers)
{
    close_perf(timers);
    if (timers->tick >= 0)
        syscall(SYS_timer_delete, timers->tick);
    timers->tick = -1;
}

static bool arm_tick(const struct timers *timers, uint64_t first, uint64_t interval)
{
    struct itimerspec times = {.it_value = to_timespec(first), .it_interval = to_timespec(interval)};
    return syscall(SYS_timer_settime, timers->tick, 0, &times, NULL) == 0;
}

/* A timer that has expired by the time it is set signals at once, even a thread that sleeps. A millisecond
 * is far more than the thread can run during the call. */
bool timers_poke(struct timers *timers)
{
    bool lives = arm_tick(timers, MILLISECOND, SLOW_TICK);
    timers->tick_interval = SLOW_TICK;
    return lives;
}

static void set_tick_interval(struct timers *timers, uint64_t interval)
{
    if (interval != timers->tick_interval)
        arm_tick(timers, interval, interval);
    timers->tick_interval = interval;
}

bool timers_sent_tick(const siginfo_t *signal)
{
    return signal->si_code == SI_TIMER && signal->si_value.sival_ptr == &this_process;
}

bool timers_sent_perf_signal(const struct timers *timers, const siginfo_t *signal)
{
    return signal->si_code == POLL_IN && timers->perf_was_used;
}

/* The mapping keeps the perf event alive, so the descriptor is closed at once: the host may close and reuse
 * any number, and keeps its whole descriptor limit. Neither fork nor exec inherits the mapping. */
static void *map_perf_event(uint64_t period)
{
    int event = task_clock_open(period);
    if (event < 0)
        return NULL;
    struct f_owner_ex owner = {F_OWNER_TID, (pid_t)syscall(SYS_gettid)};
    long page = -1;
    if (syscall(SYS_fcntl, event, F_SETOWN_EX, &owner) == 0 &&
        syscall(SYS_fcntl, event, F_SETSIG, sampling_signal()) == 0 &&
        syscall(SYS_fcntl, event, F_SETFL, O_ASYNC) == 0)
        page = syscall(SYS_mmap, NULL, PERF_PAGE_SIZE, PROT_READ, MAP_SHARED, event, 0L);
    syscall(SYS_close, event);
    return page == -1 ? NULL : (void *)page;
}

/* A child that inherited the descriptor would keep the event signalling this thread, even after an exec. So
 * forks are held off, as they are for libunwind; during one, the next tick tries again. */
static void open_perf(struct timers *timers, uint64_t period)
{
    close_perf(timers);
    uint64_t mask;
    if (fork_gate_enter(&mask)) {
        timers->perf_was_used = true;
        timers->perf_page = calls_are_allowed(CALLS_PERF) ? map_perf_event(period) : NULL;
        timers->perf_failed = !timers->perf_page;
        fork_gate_leave(mask);
    }
    if (timers->perf_failed)
        note_problem(PROBLEM_PERF_DENIED);
}

/* A round rate would run in lockstep with a periodic loop and sample the same few points. So the clock runs a
 * little fast, and the surplus signals are skipped. */
static uint64_t detuned(uint64_t period)
{
    uint64_t frequency = (SECOND + period / 2) / period;
    return frequency % 2 == 0 || frequency % 5 == 0 ? period - period / 157 : period;
}

/* The first period has a random length, so that a thread that lives less than one period can be sampled. */
void timers_start(struct timers *timers, uint64_t period, bool with_perf)
{
    uint64_t random = monotonic_now() * GOLDEN_MULTIPLIER >> 24;
    uint64_t first = larger(random % period, SHORTEST_PERF_PERIOD);
    close_perf(timers);
    if (with_perf)
        open_perf(timers, first);
    open_account(timers, period, first, cpu_time());
    timers->last_user = user_time_read();
    user_time_init(&timers->user_time,
                   (struct thread_clocks){timers->last_tick, timers->last_user, ticked_time_read()});
    timers->tick_interval = period;
    timers->perf_is_new = true;
    arm_tick(timers, first, period);
}

void timers_stop(struct timers *timers, bool stay_alert)
{
    close_perf(timers);
    timers->period = 0;
    timers->perf_failed = false;
    set_tick_interval(timers, stay_alert ? SLOW_TICK : 0);
}

void timers_slow_down(struct timers *timers)
{
    close_perf(timers);
    set_tick_interval(timers, SLOW_TICK);
}

/* The CPU clock is too expensive to read around every call. But `accounted` is about the CPU time at the
 * signal, so after a long call one read shows how long the thread was preempted. */
static uint64_t without_preemption(const struct timers *timers, uint64_t elapsed)
{
    if (elapsed <= LONG_CALL)
        return elapsed;
    int64_t used = (int64_t)(cpu_time() - timers->accounted);
    return used < (int64_t)elapsed ? larger(used > 0 ? (uint64_t)used : 0, LONG_CALL) : elapsed;
}

/* Sampling pauses ("rests") for long only after two slow calls in a row. A single one is usually due to cold
 * caches or a new definition. */
uint64_t timers_charge(struct timers *timers, uint64_t start, uint64_t end)
{
    uint64_t cost = end - start;
    timers->rests_until = end + REST_FACTOR * (cost < timers->last_cost ? cost : timers->last_cost);
    timers->last_cost = cost;
    return without_preemption(timers, cost);
}

uint64_t timers_weigh_perf_signal(struct timers *timers, uint64_t now)
{
    if (!timers->perf_page)
        return 0;
    if (timers->perf_is_new) {
        timers->perf_is_new = false;
        timers->deferred = 0;
        open_perf(timers, detuned(timers->period));
    }
    if (timers->surplus) {
        timers->surplus--;
        return 0;
    }
    if (now < timers->rests_until) {
        timers->deferred++;
        return 0;
    }
    uint64_t weight = 1 + timers->deferred;
    timers->deferred = 0;
    timers->accounted += weight * timers->period;
    uint64_t share =
        timers->held_back < timers->held_back_a_signal ? timers->held_back : timers->held_back_a_signal;
    timers->held_back -= share;
    timers->signals_since_tick++;
    return weight + share;
}

static int64_t periods_owed(const struct timers *timers, uint64_t now)
{
    return (int64_t)(now - timers->accounted) / (int64_t)timers->period - (int64_t)timers->deferred;
}

uint64_t timers_settle(struct timers *timers)
{
    timers->deferred = 0;
    timers->last_tick = cpu_time();
    int64_t owed = timers->period ? periods_owed(timers, timers->last_tick) : 0;
    if (owed <= 0)
        return 0;
    timers->accounted += (uint64_t)owed * timers->period;
    return (uint64_t)owed;
}

/* A long system call also delays the tick,
 * but then the scheduler's ticks do not find the thread in user code. */
uint64_t timers_take_missed(struct timers *timers)
{
    uint64_t longest = timers->tick_interval + 2 * LONGEST_TICK + timers->last_cost;
    uint64_t user = user_time_read();
    bool is_late = user - timers->last_user > longest && !timers->tick_was_dropped &&
                   cpu_time() - timers->last_tick > longest;
    timers->last_user = user;
    timers->tick_was_dropped = false;
    if (!is_late)
        return 0;
    uint64_t missed = timers_settle(timers);
    user_time_init(&timers->user_time, (struct thread_clocks){timers->last_tick, user, ticked_time_read()});
    return missed;
}

/* Takes the periods of user code out of what is owed, for the next perf signals to carry. */
static uint64_t hold_back(struct timers *timers, uint64_t now, int64_t owed, bool is_throttled)
{
    uint64_t periods = 0;
    timers->user_time.is_too_early = false;
    if (owed > 1) {
        struct thread_clocks clocks = {now, timers->last_user, ticked_time_read()};
        periods =
            user_time_unsignalled(&timers->user_time, clocks, (uint64_t)owed * timers->period, is_throttled) /
            timers->period;
    }
    timers->accounted += periods * timers->period;
    timers->held_back += periods;
    timers->held_back_a_signal = timers->held_back / larger(timers->signals_since_tick, 1) + 1;
    timers->signals_since_tick = 0;
    return periods;
}

/* A tick that arrives on return from the kernel is weighted by the time since the last tick, like any sample,
 * but by no more than the task clock really skipped. */
static struct tick_weights share_out(const struct timers *timers, uint64_t owed, uint64_t elapsed,
                                     bool from_kernel)
{
    struct tick_weights weights = {0};
    if (from_kernel) {
        uint64_t worth = larger((elapsed + timers->period / 2) / timers->period, 1);
        weights.stack = owed < worth ? owed : worth;
    }
    uint64_t credit = TICKS_OF_CREDIT * larger(USUAL_TICK / timers->period, 1);
    if (timers->quiet_ticks >= QUIET_TICKS_BEFORE_SLOWING)
        credit = 0;
    if (owed - weights.stack > credit && !timers->user_time.is_too_early)
        weights.unplaced = owed - weights.stack - credit;
    return weights;
}

struct tick_weights timers_weigh_tick(struct timers *timers, bool from_kernel, bool is_throttled)
{
    if (!timers->perf_page) {
        set_tick_interval(timers, timers->period);
        return (struct tick_weights){.stack = timers_settle(timers)};
    }
    uint64_t now = cpu_time();
    int64_t owed = periods_owed(timers, now);
    if (owed > 0 && owed > timers->last_owed)
        timers->quiet_ticks = 0;
    else if (timers->quiet_ticks < QUIET_TICKS_BEFORE_SLOWING)
        timers->quiet_ticks++;
    timers->surplus = owed < 0 ? (uint32_t)-owed : 0;

    uint64_t held_back = hold_back(timers, now, owed, is_throttled);
    owed -= (int64_t)held_back;
    struct tick_weights weights =
        share_out(timers, owed > 0 ? (uint64_t)owed : 0, now - timers->last_tick, from_kernel);
    weights.held_back = held_back;
    timers->user_time.charged_to_kernel += (weights.stack + weights.unplaced) * timers->period;
    timers->accounted += (weights.stack + weights.unplaced) * timers->period;
    timers->last_owed = owed - (int64_t)(weights.stack + weights.unplaced);
    timers->last_tick = now;
    bool quiet = timers->quiet_ticks >= QUIET_TICKS_BEFORE_SLOWING;
    set_tick_interval(timers, quiet ? larger(SLOW_TICK, 4 * timers->period + 1) : timers->period);
    return weights;
}
