#include "agent/sampler/handler.h"

#include <errno.h>

#include "agent/sampler/arch/context.h"
#include "agent/sampler/guarded_reads.h"
#include "agent/sampler/host_signal.h"
#include "agent/sampler/lease.h"
#include "agent/sampler/prefetch.h"
#include "agent/sampler/safe_point_request.h"
#include "agent/sampler/sampling.h"
#include "agent/sampler/thread_pool.h"
#include "agent/state/counters.h"

struct interruption {
    struct agent_thread *thread;
    const ucontext_t *context;
    bool is_tick;
    uint64_t time;
};

struct sample {
    const struct interruption *interruption;
    struct sample_facts facts;
    struct registers registers;
};

static void walk_and_write(void *argument)
{
    const struct sample *sample = argument;
    struct agent_thread *thread = sample->interruption->thread;
    /* In alloc mode the timer only looks for VMs to hook. */
    enum stack_mode mode =
        thread->settings.mode == SAMPLING_ALLOC ? STACKS_NONE : (enum stack_mode)thread->settings.stacks;
    walker_walk(&thread->work->walker, &sample->registers, mode, &thread->work->stack);
    safe_point_request_if_needed(&thread->work->stack, sample->registers.value[REGISTER_PC],
                                 &thread->work->walker.reader);
    uint64_t weight = sample->facts.weight;
    if (thread->settings.mode != SAMPLING_ALLOC && agent_thread_write_sample(thread, &sample->facts) &&
        weight > 1) {
        thread->ring->counts.overruns += weight - 1;
        counters_add_overruns(weight - 1);
    }
}

static void count_stack(const struct interruption *interruption, struct ring_counts *counts)
{
    struct agent_thread *thread = interruption->thread;
    counts->perf_signals += !interruption->is_tick;
    counts->held_back += thread->held_back_uncounted;
    thread->held_back_uncounted = 0;
    counts->posix_signals += interruption->is_tick && thread->timers.perf_failed;
    ring_counts_add_time(counts, timers_charge(&thread->timers, interruption->time, monotonic_now()));
}

static void take_sample(const struct interruption *interruption, uint64_t weight, bool from_kernel)
{
    struct agent_thread *thread = interruption->thread;
    bool is_written = thread->settings.mode != SAMPLING_ALLOC;
    if (!weight || !agent_thread_resume_ring(thread, is_written ? weight : 0))
        return;
    struct sample sample = {
        .interruption = interruption,
        .facts = {.time = interruption->time, .weight = weight, .flags = from_kernel ? SAMPLE_IN_KERNEL : 0}};
    registers_from_context(&interruption->context->uc_mcontext, &sample.registers);
    if (is_written)
        prefetch_for_sample(thread, sample.registers.value[REGISTER_PC]);
    guarded_reads_run(thread, interruption->context, walk_and_write, &sample);
    lease_update_name(thread, interruption->time);
    count_stack(interruption, &thread->ring->counts);
    lease_pause(thread);
}

static void on_tick(const struct interruption *interruption)
{
    struct agent_thread *thread = interruption->thread;
    if (!agent_thread_follow(thread, interruption->time))
        return;
    uint64_t user_time_before = thread->timers.last_user;
    agent_thread_write_missed(thread);
    bool from_kernel = context_left_kernel(&interruption->context->uc_mcontext,
                                           user_time_before && user_time_before == thread->timers.last_user);
    struct tick_weights weights =
        timers_weigh_tick(&thread->timers, from_kernel, thread->session->perf_is_throttled);
    thread->held_back_uncounted += weights.held_back;
    take_sample(interruption, weights.stack + sampling_claim_periods(thread, interruption->time),
                from_kernel);
    agent_thread_write_kernel(thread, weights.unplaced);
    agent_thread_improve_timers(thread);
    thread_pool_adopt_strays(thread->session);
}

static void on_own_signal(void *argument)
{
    struct interruption *interruption = argument;
    struct agent_thread *thread = interruption->thread;
    interruption->time = monotonic_now();
    if (interruption->is_tick)
        on_tick(interruption);
    else if (agent_thread_is_current(thread))
        take_sample(interruption, timers_weigh_perf_signal(&thread->timers, interruption->time), false);
    else
        agent_thread_follow(thread, interruption->time);
}

/* An adopted thread finds its state at its first tick. The kernel installs the signal stack from `context`
 * when the handler returns. */
static struct agent_thread *bind_adopted_thread(ucontext_t *context)
{
    pid_t tid = (pid_t)syscall(SYS_gettid);
    struct agent_thread *thread = agent_thread_first();
    while (thread && !(thread->listing.tid == tid && thread->adopted))
        thread = agent_thread_next(thread);
    if (thread && context->uc_stack.ss_flags & SS_DISABLE)
        context->uc_stack = thread->signal_stack;
    agent_current_thread = thread;
    return thread;
}

/* The signal may have arrived on the host's signal stack or on a fiber's stack, with little room left. */
static void run_on_own_stack(struct interruption *interruption)
{
    const stack_t *stack = &interruption->thread->signal_stack;
    if ((uintptr_t)interruption - (uintptr_t)stack->ss_sp < stack->ss_size)
        on_own_signal(interruption);
    else
        call_on_stack(interruption, on_own_signal, (char *)stack->ss_sp + stack->ss_size);
}

void handle_sampling_signal(int number, siginfo_t *signal, void *context)
{
    ucontext_t *interrupted = context;
    struct agent_thread *thread = agent_current_thread;
    bool is_tick = timers_sent_tick(signal);
    if (!is_tick && !(thread && timers_sent_perf_signal(&thread->timers, signal))) {
        host_signal_deliver(number, signal, interrupted);
        return;
    }
    int saved_errno = errno;
    if (!thread)
        thread = bind_adopted_thread(interrupted);
    if (thread && agent_thread_lock(thread)) {
        struct interruption interruption = {thread, interrupted, is_tick, 0};
        run_on_own_stack(&interruption);
        agent_thread_unlock(thread);
    } else if (thread && is_tick) {
        thread->timers.tick_was_dropped = true;
    } else if (thread) {
        thread->timers.deferred++;
    }
    host_signal_after_own(number, signal, interrupted);
    errno = saved_errno;
}
