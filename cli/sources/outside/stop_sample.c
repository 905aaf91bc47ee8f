#include "cli/sources/outside/stop_sample.h"

#include <errno.h>
#include <sched.h>

#include "cli/sources/outside/tracking.h"
#include "symbolize/process/short_transfer.h"

/* A thread that is on a processor stops within this time. */
#define STOP_PATIENCE (MILLISECOND / 4)
/* Mostly it stops within this time. */
#define POLLING_TIME (MILLISECOND / 16)
/* The guardian notices a stop within this time, unless it has to wait for a processor. */
#define NOTICING_TIME (MILLISECOND / 40)
/* A child that is forked to start a program does so within this much CPU time. */
#define TIME_TO_EXEC (10 * MILLISECOND)
/* A thread that has been idle for longer is looked at less often, so that thousands of them cost little. */
#define IDLE_TIME (2 * SECOND)
#define LONGEST_IDLE_PAUSE (50 * MILLISECOND)

enum {
    /* Another ljprof may be the tracer for a moment. */
    REFUSALS_TO_REPORT = 8,
    /* Beside an agent, a thread that always runs is stopped at only one look in this many. */
    BUSY_STRIDE = 4
};

static void send_as_queued(struct guardian *guardian, struct message message, const void *record,
                           uint64_t weight)
{
    struct record_sample *sample = copy_bytes(record, message.size);
    sample->facts.weight = weight;
    sample->facts.flags = SAMPLE_OFF_CPU | SAMPLE_DERIVED;
    sample->facts.waits = 0;
    channel_put(&guardian->channel, message, sample);
    free(sample);
}

/* The stack also stands for `queued` periods of waiting for a processor. */
static void send_records(struct guardian *guardian, struct tracked_process *process, pid_t tid,
                         const struct sample_facts *facts, uint64_t queued)
{
    struct record_header header;
    for (const void *record; (record = stack_encoder_next(process->walker.encoder, facts, &header));) {
        struct message message = {header.type, header.size, process->pid, tid, 0};
        if (header.type == RECORD_SAMPLE && queued)
            send_as_queued(guardian, message, record, queued);
        if (facts->weight || (header.type != RECORD_SAMPLE && (header.type != RECORD_ZONES || queued)))
            channel_put(&guardian->channel, message, record);
    }
    process->unsampled -= (double)facts->weight;
}

/* When the thread stopped, at the earliest: the guardian may have had to wait for a processor to notice. */
static uint64_t time_of_stop(struct guardian *guardian, const struct tracked_thread *thread,
                             const struct thread_stop *stop)
{
    struct thread_times own;
    if (stop->time < thread->request.time + NOTICING_TIME ||
        !thread_status_times(&guardian->own_status, &own))
        return stop->time;
    uint64_t time = stop->time - (own.queued - thread->request.own_queued);
    return time > thread->request.time ? time : thread->request.time;
}

/* Whether the thread was on a CPU when the guardian woke. If it had to be scheduled in order to stop, it was
 * waiting for a CPU, which counts only if the guardian had preempted it. A thread that had just woken, or had
 * yielded to one that it woke, is not where it spends its time. */
static bool was_on_processor(struct guardian *guardian, const struct tracked_thread *thread,
                             const struct thread_stop *stop, const struct thread_times *times)
{
    uint64_t queued = times->queued - thread->request.times.queued;
    return times->turns == thread->request.times.turns ||
           (thread->request.shares_processor &&
            queued <= time_of_stop(guardian, thread, stop) - thread->request.awake_since);
}

/* As sample_facts.waits. Each stop counts as a voluntary switch too. */
static uint16_t count_waits(struct tracked_thread *thread, uint64_t turns)
{
    bool is_known = thread->switches_seen;
    bool has_only_our_turns = turns <= thread->turns_at_stop + thread->stops_since_sample;
    thread->turns_at_stop = turns;
    thread->stops_since_sample = 0;
    if (is_known && has_only_our_turns)
        return 1;
    uint64_t switches = thread_status_number(thread->tid, "voluntary_ctxt_switches:", 10);
    int64_t waits = (int64_t)(switches - thread->switches_seen - thread->stops_since_seen);
    thread->switches_seen = switches;
    thread->stops_since_seen = 0;
    return !is_known ? 0 : waits < 0 ? 1 : waits < UINT16_MAX ? (uint16_t)(waits + 1) : UINT16_MAX;
}

/* A pause is measured from the request, less the time that the thread would have been queued anyway. */
static void count_pause(struct guardian *guardian, const struct tracked_thread *thread,
                        const struct thread_stop *stop, const struct thread_times *times, uint64_t end)
{
    uint64_t start = thread->request.time + (times->queued - thread->request.times.queued);
    uint64_t pause = end - (start < stop->time ? start : stop->time);
    ring_counts_add_time(&guardian->counts.pauses, pause);
    if (pause > guardian->counts.longest_pause)
        guardian->counts.longest_pause = pause;
}

/* A thread that was waiting for a processor stops where it waited, and its counter has then grown by that
 * whole wait. No later look has met the same wait, and a look meets a short one only by chance. */
static uint64_t weigh_queued_time(const struct guardian *guardian, struct tracked_thread *thread,
                                  const struct thread_times *times, bool was_running)
{
    double looks = (double)(times->queued - thread->request.times.queued) / (double)guardian->period;
    if (!was_running && looks < thread->request.looks)
        looks = thread->request.looks;
    return cpu_account_weigh(&thread->queue_account, looks, times->queued, guardian->period);
}

static void take_sample(struct guardian *guardian, struct tracked_thread *thread,
                        const struct thread_stop *stop)
{
    struct tracked_process *process = thread->process;
    struct thread_times times = thread->request.times;
    thread_status_times(&thread->status, &times);
    bool was_running = was_on_processor(guardian, thread, stop, &times);
    /* If few looks find the thread on a CPU, use the places where it was preempted instead. */
    bool gets_cpu_time =
        was_running || (!stop->is_in_system_call &&
                        cpu_account_is_behind(&thread->account, times.running, guardian->period));
    bool is_wall = guardian->plan.settings.mode == SAMPLING_WALL;
    bool is_wanted = gets_cpu_time || is_wall;
    enum stack_mode mode = (enum stack_mode)guardian->plan.settings.stacks;
    struct zone_roots zones = thread->identity.zone_roots;
    bool is_late = is_wanted && late_walk_prepare(&thread->late, &process->walker, &stop->registers, zones);
    bool is_walked = is_wanted && !is_late &&
                     process_walker_walk(&process->walker, &stop->registers, mode, zones, &thread->pages);
    uint64_t end = monotonic_now();
    thread_stop_release(&guardian->stopper, thread->tid);

    if (is_late)
        is_walked = late_walk_finish(&thread->late, &process->walker, &stop->registers, mode, zones);
    count_pause(guardian, thread, stop, &times, end);
    thread->stops_since_sample++;
    thread->stops_since_seen++;
    bool is_sound = is_walked && process_walker_confirm(&process->walker, &thread->pages);
    tracking_tell_builds(guardian, process);
    if (!is_sound)
        return;
    struct sample_facts facts = {.time = stop->time, .flags = stop->is_in_system_call ? SAMPLE_IN_KERNEL : 0};
    if (gets_cpu_time)
        facts.weight = cpu_account_weigh(&thread->account, was_running ? thread->request.looks : 0,
                                         times.running, guardian->period);
    if (facts.weight) {
        facts.waits = count_waits(thread, times.turns);
        guardian->counts.pauses.overruns += facts.weight - 1;
    }
    send_records(guardian, process, thread->tid, &facts,
                 is_wall ? weigh_queued_time(guardian, thread, &times, was_running) : 0);
}

static void await_stop(struct guardian *guardian, struct tracked_thread *thread, uint64_t deadline)
{
    struct thread_stop stop;
    int error = thread_stop_wait(&guardian->stopper, thread->tid, deadline, &stop);
    if (error == ETIMEDOUT)
        return;
    thread->is_requested = false;
    guardian->request_count--;
    if (error)
        thread_stop_release(&guardian->stopper, thread->tid);
    else
        take_sample(guardian, thread, &stop);
}

bool stop_sample_serve(struct guardian *guardian)
{
    for (struct tracked_thread *thread = guardian->threads; thread && guardian->request_count;
         thread = thread->hh.next)
        if (thread->is_requested)
            await_stop(guardian, thread, 0);
    return (guardian->stopper.threads.count && thread_stopper_tend(&guardian->stopper)) ||
           guardian->request_count;
}

static void note_refusal(struct guardian *guardian, struct tracked_thread *thread, int error)
{
    if (error == ESRCH || ++thread->refusals < REFUSALS_TO_REPORT)
        return;
    tracking_report_refusal(guardian, thread->process, thread->tid, error);
    /* The CPU time meanwhile belongs to no later stack. */
    struct thread_times times;
    if (thread_status_times(&thread->status, &times))
        thread->account.cpu_seen = times.running;
    thread->next_look = monotonic_now() + LONGEST_IDLE_PAUSE;
    if (!guardian->plan.root)
        tracking_drop_thread(guardian, thread); /* its agent takes over again */
}

/* Returns how many looks this one stands for. */
static unsigned plan_next_look(const struct guardian *guardian, struct tracked_thread *thread, bool runs,
                               uint64_t now)
{
    unsigned stride = thread->stride ? thread->stride : 1;
    if (runs || thread->request.times.running != thread->cpu_at_look)
        thread->last_active = now;
    thread->cpu_at_look = thread->request.times.running;
    thread->busy_share += ((double)runs - thread->busy_share) * stride / 256;
    thread->stride =
        guardian->plan.thins_busy_threads ? 1 + (unsigned)(thread->busy_share * (BUSY_STRIDE - 0.5)) : 1;
    thread->looks_to_skip = thread->stride - 1;
    if (now > thread->last_active + IDLE_TIME) {
        uint64_t pause = (now - thread->last_active - IDLE_TIME) / 64;
        thread->next_look = now + (pause < LONGEST_IDLE_PAUSE ? pause : LONGEST_IDLE_PAUSE);
    }
    return stride;
}

/* A setuid program that is started during a stop gains no privileges. */
static bool is_likely_to_exec(const struct tracked_thread *thread, const struct thread_stat *stat)
{
    return thread->tid == thread->process->pid && !stat->has_called_exec &&
           thread->request.times.running < TIME_TO_EXEC;
}

static void note_sleep(const struct guardian *guardian, struct tracked_thread *thread)
{
    struct thread_position position = {.call.number = -1};
    if (thread->turns_asleep == thread->request.times.turns)
        return;
    if (guardian->plan.settings.mode == SAMPLING_WALL &&
        thread_status_position(&thread->status, &position) != THREAD_BLOCKED)
        return;
    thread->turns_asleep = thread->request.times.turns;
    thread->call_asleep = position.call;
}

static void send_missed(struct guardian *guardian, struct tracked_process *process, pid_t tid,
                        uint64_t running, uint64_t queued)
{
    process_walker_stand_in(&process->walker,
                            (struct frame){.kind = FRAME_MARKER, .position = MARKER_MISSED_THREAD});
    send_records(guardian, process, tid,
                 &(struct sample_facts){.time = monotonic_now(), .weight = running, .flags = SAMPLE_DERIVED},
                 queued);
}

/* A thread that has been woken and has not run yet is still in its call. If the call's timeout woke it, a
 * stop could make it wait all over again. Only wall mode has a use for such a thread. */
static bool spare_woken_thread(struct guardian *guardian, struct tracked_thread *thread, double looks)
{
    const struct thread_times *times = &thread->request.times;
    if (times->is_estimate || times->turns != thread->turns_asleep)
        return false;
    if (guardian->plan.settings.mode != SAMPLING_WALL)
        return true;
    if (!timeout_looks_like_cut(thread->tid, &thread->call_asleep))
        return false;
    uint64_t queued = cpu_account_weigh(&thread->queue_account, looks, times->queued, guardian->period);
    if (queued)
        send_missed(guardian, thread->process, thread->tid, 0, queued);
    return true;
}

void stop_sample_look(struct guardian *guardian, struct tracked_thread *thread, uint64_t awake_since,
                      double looks)
{
    if (thread->is_requested || awake_since < thread->next_look)
        return;
    if (thread->looks_to_skip) {
        thread->looks_to_skip--;
        return;
    }
    /* The state is read last: a thread that blocks between that and the stop has its wait restarted. */
    struct thread_stat stat;
    thread_status_times(&thread->status, &thread->request.times);
    if (!tracking_update(guardian, thread, &stat))
        return;
    unsigned stride = plan_next_look(guardian, thread, stat.state == 'R', awake_since);
    if (stat.state != 'R') {
        note_sleep(guardian, thread);
        return;
    }
    if (stat.is_dying || is_likely_to_exec(thread, &stat) ||
        spare_woken_thread(guardian, thread, looks * stride))
        return;
    if (!guardian->request_count)
        placement_avoid(&guardian->placement, stat.processor);
    /* On the guardian's own processor, a rehearsal would only keep the thread waiting. */
    if (stat.processor != sched_getcpu() && !guardian->request_count) {
        late_walk_rehearse(&thread->late, &thread->process->walker);
        thread_status_times(&thread->status, &thread->request.times);
        if (!thread_status_stat(&thread->status, &stat) || stat.state != 'R')
            return;
    }
    int error = thread_stop_request(&guardian->stopper, &thread->status);
    if (error) {
        note_refusal(guardian, thread, error);
        return;
    }
    thread->request.time = monotonic_now();
    thread->request.awake_since = awake_since;
    thread->request.own_queued = guardian->own_queued;
    thread->request.looks = looks * stride;
    thread->request.shares_processor = stat.processor == sched_getcpu();
    thread->refusals = 0;
    thread->is_requested = true;
    guardian->request_count++;
    /* If the guardian slept, the stop would also last for its processor to wake, and the scheduler would
     * often wake it on the thread's. */
    while (thread->is_requested && !thread->request.shares_processor &&
           monotonic_now() < thread->request.time + POLLING_TIME)
        await_stop(guardian, thread, 0);
    if (thread->is_requested)
        await_stop(guardian, thread, thread->request.time + STOP_PATIENCE);
}

void stop_sample_settle(struct guardian *guardian, struct tracked_process *process)
{
    enum {
        TOLERATED_PERIODS = 8,
        WARNED_PERIODS = 32
    };
    clockid_t clock;
    uint64_t cpu = clock_getcpuclockid(process->pid, &clock) == 0 ? read_clock(clock) : 0;
    if (process->cpu_seen && cpu > process->cpu_seen)
        process->unsampled += (double)(cpu - process->cpu_seen) / (double)guardian->period;
    process->cpu_seen = cpu;

    /* What its threads are owed will still be given to their samples. */
    double unsampled = process->unsampled;
    const struct tracked_thread *first = NULL;
    for (const struct tracked_thread *thread = guardian->threads; thread; thread = thread->hh.next) {
        struct thread_times times;
        if (thread->process != process || !thread_status_times(&thread->status, &times))
            continue;
        first = first ? first : thread;
        unsampled -= thread->account.owed + thread->account.carry +
                     (double)(int64_t)(times.running - thread->account.cpu_seen) / (double)guardian->period;
    }
    if (!first || unsampled < TOLERATED_PERIODS)
        return;
    if (!process->was_refused && process->unsampled_told < WARNED_PERIODS &&
        (process->unsampled_told += unsampled) >= WARNED_PERIODS)
        channel_put(&guardian->channel, (struct message){.type = MESSAGE_SHORT_THREADS}, NULL);
    send_missed(guardian, process, first->tid, (uint64_t)unsampled, 0);
}
