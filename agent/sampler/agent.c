#include "agent/sampler/agent.h"

#include <sys/prctl.h>

#include "agent/sampler/instrument_state.h"
#include "agent/sampler/lease.h"
#include "agent/sampler/own_zones.h"
#include "inspect/encode/zone_list.h"

/* In alloc mode the timer only finds VMs. */
#define ALLOC_MODE_PERIOD (10 * MILLISECOND + 100000)

struct agent agent;
_Thread_local struct agent_thread *agent_current_thread;

void agent_note_problem(enum session_problem problem)
{
    struct session *session = agent.session;
    if (session)
        atomic_fetch_or(&session->problems, problem);
}

/* Only the thread and its own signal handlers contend, so no atomic exchange is needed. */
bool agent_thread_lock(struct agent_thread *thread)
{
    if (atomic_load_explicit(&thread->busy, memory_order_relaxed))
        return false;
    atomic_store_explicit(&thread->busy, true, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
    return true;
}

void agent_thread_unlock(struct agent_thread *thread)
{
    atomic_store_explicit(&thread->busy, false, memory_order_release);
}

void agent_collect_maps(struct session *session)
{
    for (size_t i = 0; i < PROCESS_MAX_VM_BUILDS; i++) {
        struct agent_build *build = &agent.builds[i];
        struct agent_build_tables *tables = build->tables;
        if (!tables || build->map_copied)
            continue;
        struct session_build *shared = &session->builds[agent.view.builds[i].session_index];
        if (shared->key != build->key || shared->state != BUILD_ANALYSED ||
            atomic_exchange(&build->map_copied, true))
            continue;
        memcpy(&tables->map, &shared->map, sizeof tables->map);
        agent.view.builds[i].map = &tables->map;
    }
}

/* Yama lets only ancestors read a process, and the one process that it names. */
static void admit_recorder(struct session *session)
{
    int32_t recorder = session->recorder_pid;
    if (session->origin != ORIGIN_RECORD && agent.may_control_process && !agent.host_chose_tracer &&
        recorder > 0 && session->recorder_pid_namespace == agent.identity.pid_namespace &&
        atomic_exchange(&agent.tracer, recorder) != recorder)
        syscall(SYS_prctl, PR_SET_PTRACER, (long)recorder, 0L, 0L, 0L);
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

static void join_recording(struct agent_thread *thread, struct session *session, uint32_t epoch)
{
    thread->session = session;
    thread->epoch = epoch;
    thread->settings = session->settings;
    thread->timers.perf_failed = false;
    reader_init_self(&thread->walker.reader, agent.may_copy_memory);
    admit_recorder(session);
    timers_start(&thread->timers, sampling_period(&thread->settings), wants_perf(thread));
    /* A thread that only ever waits must be known too. */
    if (thread->settings.mode == SAMPLING_WALL && lease_resume(thread))
        lease_pause(thread);
}

static void count_lost(struct session *session, uint64_t weight)
{
    atomic_fetch_add(&session->lost, weight);
    atomic_fetch_add(&agent.counters.lost, weight);
}

/* The recorder is stopped or dead. Only the slow tick goes on, and counts what it costs the capture. */
static void stand_by(struct agent_thread *thread)
{
    if (thread->settings.mode != SAMPLING_ALLOC)
        count_lost(thread->session, timers_settle(&thread->timers));
    timers_slow_down(&thread->timers);
}

bool agent_thread_follow(struct agent_thread *thread, uint64_t now)
{
    struct session *session = agent.session;
    uint32_t epoch = session ? session->epoch : 0;
    instruments_follow_session();
    if (!epoch || epoch != thread->epoch || session != thread->session) {
        lease_end(thread);
        if (epoch) {
            join_recording(thread, session, epoch);
        } else {
            thread->epoch = 0;
            timers_stop(&thread->timers, agent.stays_alert);
            /* A recording that began just now may have had its poke undone. */
            session = agent.session;
            if (session && session->epoch)
                timers_poke(&thread->timers);
            return false;
        }
    }
    if (!session_recorder_lives(session, now)) {
        stand_by(thread);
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
    struct session *session = atomic_load_explicit(&agent.session, memory_order_acquire);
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

bool agent_thread_write_sample(struct agent_thread *thread, const struct sample_facts *facts)
{
    if (thread->stack.global && !atomic_load_explicit(&thread->session->lua_seen, memory_order_relaxed))
        thread->session->lua_seen = true;
    struct sample_facts labelled = *facts;
    if (!zones_write_for_sample(&thread->writer, &thread->stack, own_zone_roots(), &labelled) ||
        !sample_writer_write(&thread->writer, &thread->stack, &labelled)) {
        thread->ring->counts.lost += facts->weight;
        atomic_fetch_add_explicit(&agent.counters.lost, facts->weight, memory_order_relaxed);
        return false;
    }
    atomic_fetch_add_explicit(&agent.counters.states[thread->stack.state], facts->weight,
                              memory_order_relaxed);
    return true;
}

void agent_thread_write_kernel(struct agent_thread *thread, uint64_t weight)
{
    if (!weight || thread->settings.mode == SAMPLING_ALLOC || !agent_thread_resume_ring(thread, weight))
        return;
    struct stack *stack = &thread->stack;
    memset(stack, 0, offsetof(struct stack, frames));
    stack->state = VM_STATE_HOST;
    stack->count = 1;
    stack->frames[0] = (struct frame){.kind = FRAME_MARKER, .position = MARKER_KERNEL};
    struct sample_facts facts = {
        .time = monotonic_now(), .weight = weight, .flags = SAMPLE_IN_KERNEL | SAMPLE_DERIVED};
    agent_thread_write_sample(thread, &facts);
    lease_pause(thread);
}

void agent_thread_retire(struct agent_thread *thread)
{
    if (agent_thread_is_current(thread)) {
        uint64_t owed = timers_settle(&thread->timers);
        if (thread->timers.perf_page || owed * thread->timers.period > LONGEST_TICK + thread->timers.period)
            agent_thread_write_kernel(thread, owed);
        else
            atomic_fetch_add(&agent.unclaimed_periods, owed);
    }
    lease_end(thread);
    thread->epoch = 0;
    timers_stop(&thread->timers, false);
}
