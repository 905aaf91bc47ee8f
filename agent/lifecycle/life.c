#include "agent/lifecycle/life.h"

#include <pthread.h>

#include "agent/instruments/instruments.h"
#include "agent/lifecycle/identity.h"
#include "agent/lifecycle/recorder_link.h"
#include "agent/lifecycle/sandbox.h"
#include "agent/lifecycle/sessions.h"
#include "agent/lifecycle/signal_setup.h"
#include "agent/lifecycle/threads.h"
#include "agent/lifecycle/unwinder_setup.h"
#include "agent/sampler/fault_handler.h"
#include "agent/sampler/fork_gate.h"
#include "agent/sampler/lease.h"
#include "agent/sampler/sampling.h"
#include "agent/sampler/tracer.h"
#include "agent/state/counters.h"
#include "agent/state/signal_mask.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int holder_cancel_state;
static _Atomic bool awake;
static _Thread_local bool locked_for_fork;
static _Thread_local uint64_t mask_before_fork;

/* An error-checking mutex: locking it twice on one thread fails instead of deadlocking. */
static void init_mutex(void)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ERRORCHECK);
    pthread_mutex_init(&mutex, &attributes);
    pthread_mutexattr_destroy(&attributes);
}

bool life_lock(uint64_t patience)
{
    struct timespec deadline = to_timespec(read_clock(CLOCK_REALTIME) + patience);
    if (pthread_mutex_timedlock(&mutex, &deadline) != 0)
        return false;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &holder_cancel_state);
    return true;
}

void life_unlock(void)
{
    int cancel_state = holder_cancel_state;
    pthread_mutex_unlock(&mutex);
    pthread_setcancelstate(cancel_state, NULL);
}

bool life_has_woken(void)
{
    return awake;
}

bool life_is_awake(void)
{
    return awake && is_own_process();
}

static void before_fork(void)
{
    mask_before_fork = change_signal_mask(SIG_BLOCK, sampling_signal_bit());
    fork_gate_close();
}

/* The rest of the mask stays as the host's own fork handlers have left it. */
static void after_fork(void)
{
    fork_gate_open();
    change_signal_mask(SIG_UNBLOCK, sampling_signal_bit() & ~mask_before_fork);
}

static void after_fork_in_child(void)
{
    lease_after_fork();
    tracer_after_fork();
    sampling_take_unclaimed();
    counters_reset();
    instruments_after_fork();
    sessions_after_fork();
    after_fork();
    fork_gate_reset();
    fault_handler_after_fork();
    threads_after_fork();
}

static void lock_for_fork(void)
{
    locked_for_fork = life_lock(SECOND);
}

static void unlock_after_fork(void)
{
    if (locked_for_fork)
        life_unlock();
}

static void renew_in_child(void)
{
    unlock_after_fork();
    init_mutex();
    identity_after_fork();
}

/* The agent lists modules only under life_lock, which a fork waits for. Listing takes the loader's lock, and
 * a child that inherited it locked would deadlock. */
void life_init(void)
{
    init_mutex();
    pthread_atfork(lock_for_fork, unlock_after_fork, renew_in_child);
}

bool life_wake(enum signal_choice signal, struct option_error *error)
{
    sandbox_reconsider();
    if (!awake) {
        if (!threads_init() || pthread_atfork(before_fork, after_fork, after_fork_in_child) != 0)
            return option_error_set(error, "the process has no room for another thread key or fork handler");
        identity_refresh();
        sampling_signal_choose(signal);
        signals_take_over();
        awake = true;
    }
    signals_recover_handler();
    if (!unwinder_set_up())
        note_problem(PROBLEM_NO_UNWINDER);
    return true;
}

void life_before_exit(void)
{
    static _Atomic uint32_t left_in;
    struct session *session = current_session();
    if (!life_is_awake() || !session ||
        atomic_exchange(&left_in, this_process.identity.pid) == this_process.identity.pid)
        return;
    threads_retire_here(true);
    bool has_own_recorder = session->origin == ORIGIN_PRELOAD || session->origin == ORIGIN_API;
    if (has_own_recorder)
        recorder_link_leave(session);
    else if (lease_any_taken())
        recorder_link_flush(session);
}

void life_before_exec(void)
{
    threads_retire_here(true);
    struct session *session = current_session();
    if (session && lease_any_taken())
        recorder_link_flush(session);
}
