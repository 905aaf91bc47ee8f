#include "agent/sampler/sampling.h"

#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/sampler/instrument_state.h"
#include "agent/sampler/lease.h"
#include "agent/sampler/own_zones.h"
#include "agent/sampler/tracer.h"
#include "agent/state/allowed_calls.h"
#include "agent/state/build_tables.h"
#include "agent/state/counters.h"
#include "agent/state/signal_mask.h"
#include "inspect/encode/zone_list.h"

/* In alloc mode the timer only finds VMs. */
#define ALLOC_MODE_PERIOD (10 * MILLISECOND + 100000)

/* The CPU time, in periods, of threads that exited between two scheduler ticks. */
static _Atomic uint64_t unclaimed_periods;
static bool watches_for_recordings;
static _Atomic uint32_t recording_joined; /* as recording_key */
static _Atomic uint32_t handler_recoveries;

void sampling_watch_for_recordings(void)
{
    watches_for_recordings = true;
}

uint64_t sampling_claim_periods(const struct agent_thread *thread, uint64_t now)
{
    if (thread->timers.perf_page || now - thread->listing.identity.birth > 10 * LONGEST_TICK)
        return 0;
    uint64_t most = LONGEST_TICK / thread->timers.period + 1;
    uint64_t periods = atomic_exchange(&unclaimed_periods, 0);
    if (periods <= most)
        return periods;
    atomic_fetch_add(&unclaimed_periods, periods - most);
    return most;
}

uint64_t sampling_take_unclaimed(void)
{
    return atomic_exchange(&unclaimed_periods, 0);
}

static bool wants_perf(const struct agent_thread *thread)
{
    return thread->settings.timer != TIMER_POSIX && thread->settings.mode != SAMPLING_ALLOC &&
           thread->session->perf_ready && !thread->timers.perf_failed;
}

static uint64_t sampling_period(const struct recording_settings *settings)
{
    if (settings->mode == SAMPLING_ALLOC)
        return ALLOC_MODE_PERIOD;
    return SECOND / (settings->frequency - 1 < MAX_FREQUENCY ? settings->frequency : MAX_FREQUENCY);
}

/* The recorder compares the process's CPU clock with its samples, from here on. */
static void note_start_of_process(uint32_t epoch)
{
    uint32_t recording = recording_key();
    if (atomic_exchange(&recording_joined, recording) == recording)
        return;
    this_process.identity.cpu_at_start = read_clock(CLOCK_PROCESS_CPUTIME_ID);
    this_process.identity.epoch = epoch;
}

static void join_recording(struct agent_thread *thread, struct session *session, uint32_t epoch)
{
    thread->session = session;
    thread->epoch = epoch;
    thread->settings = session->settings;
    thread->timers.perf_failed = false;
    tracer_admit_recorder(session);
    note_start_of_process(epoch);
    thread->recoveries_seen = handler_recoveries;
    timers_start(&thread->timers, sampling_period(&thread->settings), wants_perf(thread));
    /* In wall mode the recorder must also know about threads that only ever wait. */
    if (thread->settings.mode == SAMPLING_WALL && lease_resume(thread))
        lease_pause(thread);
}

static void count_lost(struct session *session, uint64_t weight)
{
    atomic_fetch_add(&session->lost, weight);
    counters_add_lost(weight);
}

/* The recorder is stopped or dead. Keep only the slow tick, and count the CPU time as lost. */
static void idle_without_recorder(struct agent_thread *thread)
{
    if (thread->settings.mode != SAMPLING_ALLOC)
        count_lost(thread->session, timers_settle(&thread->timers));
    timers_slow_down(&thread->timers);
}

bool agent_thread_follow(struct agent_thread *thread, uint64_t now)
{
    struct session *session = current_session();
    uint32_t epoch = session ? session->epoch : 0;
    instruments_follow_session();
    if (!epoch || epoch != thread->epoch || session != thread->session) {
        lease_end(thread);
        if (epoch) {
            join_recording(thread, session, epoch);
        } else {
            thread->epoch = 0;
            agent_thread_drop_work(thread);
            timers_stop(&thread->timers, watches_for_recordings);
            /* If a recording began just now, we may have cancelled its timers_poke. Check again. */
            session = current_session();
            if (session && session->epoch)
                timers_poke(&thread->timers);
            return false;
        }
    }
    if (!session_recorder_lives(session, now)) {
        idle_without_recorder(thread);
        return false;
    }
    agent_collect_maps(session);
    return true;
}

void agent_thread_improve_timers(struct agent_thread *thread)
{
    if (!thread->timers.perf_page && wants_perf(thread))
        timers_start(&thread->timers, thread->timers.period, true);
}

struct agent_thread *agent_thread_enter(void)
{
    struct agent_thread *thread = agent_current_thread;
    struct session *session = current_session();
    if (!thread || !session || !atomic_load_explicit(&session->epoch, memory_order_relaxed) ||
        !agent_thread_lock(thread))
        return NULL;
    if ((agent_thread_is_current(thread) || agent_thread_follow(thread, monotonic_now())) &&
        lease_resume(thread))
        return thread;
    agent_thread_unlock(thread);
    return NULL;
}

void agent_thread_leave(struct agent_thread *thread)
{
    lease_pause(thread);
    agent_thread_unlock(thread);
}

bool agent_thread_resume_ring(struct agent_thread *thread, uint64_t weight)
{
    if (lease_resume(thread))
        return true;
    count_lost(thread->session, weight);
    return false;
}

/* A gap between two samples is a wait or a preemption; only the kernel's count of voluntary context
 * switches tells which. Returns that count, and sets `facts->waits` if it is available. Some
 * sandboxes report zeros. */
static uint64_t count_waits(const struct agent_thread *thread, uint32_t switch_mark,
                            struct sample_facts *facts)
{
    if (switch_mark && switch_mark == thread->switch_mark_written) {
        facts->waits = 1;
        return thread->waits_written;
    }
    struct rusage usage;
    if (thread->settings.mode == SAMPLING_ALLOC || !calls_are_allowed(CALLS_USAGE) ||
        syscall(SYS_getrusage, RUSAGE_THREAD, &usage) != 0 || !(usage.ru_nvcsw | usage.ru_nivcsw))
        return thread->waits_written;
    uint64_t count = (uint64_t)usage.ru_nvcsw;
    /* The count starts again in a new thread, and after a fork. */
    uint64_t waits = count < thread->waits_written ? 1 : count - thread->waits_written;
    facts->waits = waits < UINT16_MAX ? (uint16_t)(waits + 1) : UINT16_MAX;
    return count;
}

bool agent_thread_write_sample(struct agent_thread *thread, const struct sample_facts *facts)
{
    if (thread->work->stack.global && !atomic_load_explicit(&thread->session->lua_seen, memory_order_relaxed))
        thread->session->lua_seen = true;
    struct sample_facts labelled = *facts;
    uint32_t switch_mark = timers_switch_mark(&thread->timers);
    uint64_t waits = count_waits(thread, switch_mark, &labelled);
    if (!zones_write_for_sample(&thread->work->writer, &thread->work->stack, own_zone_roots(), &labelled) ||
        !sample_writer_write(&thread->work->writer, &thread->work->stack, &labelled)) {
        thread->ring->counts.lost += facts->weight;
        counters_add_lost(facts->weight);
        return false;
    }
    thread->waits_written = waits;
    thread->switch_mark_written = labelled.waits ? switch_mark : 0;
    counters_add_sample(thread->work->stack.state, facts->weight);
    return true;
}

static void write_marker(struct agent_thread *thread, enum frame_marker marker, uint64_t weight)
{
    if (!weight || thread->settings.mode == SAMPLING_ALLOC || !agent_thread_resume_ring(thread, weight))
        return;
    struct stack *stack = &thread->work->stack;
    memset(stack, 0, offsetof(struct stack, frames));
    stack->state = VM_STATE_HOST;
    stack->count = 1;
    stack->frames[0] = (struct frame){.kind = FRAME_MARKER, .position = marker};
    struct sample_facts facts = {.time = monotonic_now(),
                                 .weight = weight,
                                 .flags = (marker == MARKER_KERNEL ? SAMPLE_IN_KERNEL : 0U) | SAMPLE_DERIVED};
    agent_thread_write_sample(thread, &facts);
    lease_pause(thread);
}

void agent_thread_write_kernel(struct agent_thread *thread, uint64_t weight)
{
    write_marker(thread, MARKER_KERNEL, weight);
}

void agent_thread_write_unclaimed(struct agent_thread *thread)
{
    write_marker(thread, MARKER_MISSED_BETWEEN_TICKS, sampling_take_unclaimed());
}

void sampling_note_handler_recovered(void)
{
    handler_recoveries++;
}

void agent_thread_write_missed(struct agent_thread *thread)
{
    bool was_replaced = thread->recoveries_seen != handler_recoveries;
    thread->recoveries_seen = handler_recoveries;
    write_marker(thread, was_replaced ? MARKER_MISSED_HANDLER : MARKER_MISSED_BLOCKED,
                 timers_take_missed(&thread->timers));
}

void agent_thread_retire(struct agent_thread *thread)
{
    if (agent_thread_is_current(thread)) {
        /* A pending signal has been delivered by now, unless it is still blocked. */
        uint64_t missed = timers_take_missed(&thread->timers);
        bool is_blocked = missed && change_signal_mask(SIG_BLOCK, 0) & sampling_signal_bit();
        write_marker(thread, is_blocked ? MARKER_MISSED_BLOCKED : MARKER_MISSED_HANDLER, missed);
        uint64_t owed = timers_settle(&thread->timers);
        if (thread->timers.perf_page)
            agent_thread_write_kernel(thread, owed);
        else if (owed * thread->timers.period > LONGEST_TICK + thread->timers.period)
            write_marker(thread, MARKER_MISSED_BETWEEN_TICKS, owed);
        else
            atomic_fetch_add(&unclaimed_periods, owed);
    }
    lease_end(thread);
    thread->epoch = 0;
    timers_stop(&thread->timers, false);
}

void agent_thread_announce_leaving(struct agent_thread *thread)
{
    enum {
        WORTH_ACCOUNTING_MILLISECONDS = 20
    };
    struct session *session = current_session();
    bool has_run = session && session->epoch && session->epoch == this_process.identity.epoch &&
                   read_clock(CLOCK_PROCESS_CPUTIME_ID) - this_process.identity.cpu_at_start >
                       WORTH_ACCOUNTING_MILLISECONDS * MILLISECOND;
    if (thread->session == session && (has_run || (session && session->epoch && lease_any_taken())))
        lease_announce_process(thread, true);
    recording_joined = 0; /* in case an exec fails */
}
