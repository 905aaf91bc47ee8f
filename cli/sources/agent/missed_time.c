#include "cli/sources/agent/missed_time.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "cli/sources/agent/owner.h"
#include "cli/sources/agent/silent_thread.h"
#include "contract/record_types.h"
#include "symbolize/process/process_access.h"

#define LOOK_INTERVAL (100 * MILLISECOND)
/* A thread's samples may be this far behind its clock. */
#define USUAL_LAG (40 * MILLISECOND)
/* A shortfall with no known cause must last this long to be written. */
#define PATIENCE (2 * SECOND)

enum {
    /* Reading /proc for every thread may take at most 1/REST_FACTOR of the time. */
    REST_FACTOR = 100,
    /* Creating and ending threads takes CPU time that no timer covers. Up to 1/TOLERATED_PART
     * is not reported. */
    TOLERATED_PART = 20
};

/* Weights are in periods, and times in nanoseconds. */
struct thread_account {
    uint32_t tid; /* as its process numbers it */
    bool has_timers, is_alive;
    uint64_t cpu;     /* at the last inspection; 0 before the first */
    uint64_t weight;  /* since then */
    uint64_t advance; /* written as missed, which the agent may yet report too */
    int64_t owed;     /* up to the last inspection: no signal has reached it since, though one may yet */
};

struct process_account {
    struct record_process process;
    pid_t pid;
    clockid_t clock;
    ino_t program;
    bool leaves;
    uint64_t cpu;                        /* when the clock was last read */
    int64_t explained;                   /* by samples, losses and markers */
    int64_t inspected_at, least_of_late; /* shortfalls */
    int64_t owed_by_living;              /* at the last inspection */
    uint64_t next_inspection, patience_ends, cpu_at_patience;
    ARRAY(struct thread_account) threads;
};

struct missed_time {
    struct sink *sink;
    struct session *session;
    const struct outside_feed *feed;
    bool is_active;
    uint64_t period, now, next_look;
    bool is_looking, is_last;
    ARRAY(struct process_account) processes;
    uint64_t totals[MARKER_COUNT];
};

struct missed_time *missed_time_create(struct sink *sink, struct session *session,
                                       const struct outside_feed *feed,
                                       const struct recording_settings *settings)
{
    struct missed_time *missed = allocate(1, sizeof *missed);
    *missed = (struct missed_time){.sink = sink,
                                   .session = session,
                                   .feed = feed,
                                   .is_active = settings->mode == SAMPLING_CPU,
                                   .period = SECOND / settings->frequency};
    for (size_t i = 0; i < SESSION_MAX_STRAYS; i++)
        session->strays[i] = 0;
    return missed;
}

static void drop_process(struct missed_time *missed, struct process_account *account)
{
    free(account->threads.items);
    *account = missed->processes.items[--missed->processes.count];
}

void missed_time_destroy(struct missed_time *missed)
{
    for (size_t i = 0; i < missed->processes.count; i++)
        free(missed->processes.items[i].threads.items);
    free(missed->processes.items);
    free(missed);
}

static struct process_account *find_process(const struct missed_time *missed, pid_t pid)
{
    for (size_t i = 0; i < missed->processes.count; i++)
        if (missed->processes.items[i].pid == pid)
            return &missed->processes.items[i];
    return NULL;
}

static struct thread_account *thread_of(struct process_account *account, uint32_t tid)
{
    for (size_t i = account->threads.count; i-- > 0;)
        if (account->threads.items[i].tid == tid)
            return &account->threads.items[i];
    struct thread_account *thread = ARRAY_PUSH(account->threads);
    *thread = (struct thread_account){.tid = tid};
    return thread;
}

static ino_t program_of(pid_t pid)
{
    char *path = format_text("/proc/%d/exe", pid);
    struct stat status;
    ino_t inode = stat(path, &status) == 0 ? status.st_ino : 0;
    free(path);
    return inode;
}

void missed_time_watch(struct missed_time *missed, pid_t pid, const struct record_process *process)
{
    struct process_account *account = find_process(missed, pid);
    if (account && account->process.cpu_at_start >= process->cpu_at_start &&
        account->process.birth >= process->birth)
        return;
    if (account)
        drop_process(missed, account);
    clockid_t clock = 0;
    if (pid > 0 && clock_getcpuclockid(pid, &clock) == 0)
        *ARRAY_PUSH(missed->processes) = (struct process_account){
            .process = *process, .pid = pid, .clock = clock, .program = program_of(pid)};
}

bool missed_time_watches(const struct missed_time *missed, pid_t pid)
{
    return find_process(missed, pid) != NULL;
}

bool missed_time_has_leavers(const struct missed_time *missed)
{
    for (size_t i = 0; i < missed->processes.count; i++)
        if (missed->processes.items[i].leaves)
            return true;
    return false;
}

void missed_time_note_leaving(struct missed_time *missed, pid_t pid)
{
    struct process_account *account = find_process(missed, pid);
    if (account)
        account->leaves = true;
}

void missed_time_note_weight(struct missed_time *missed, pid_t pid, uint32_t tid, uint64_t weight)
{
    struct process_account *account = missed->is_active && weight ? find_process(missed, pid) : NULL;
    if (!account)
        return;
    struct thread_account *thread = thread_of(account, tid);
    thread->has_timers = true;
    thread->weight += weight;
    account->explained += (int64_t)(weight & INT32_MAX);
}

void missed_time_note_sample(struct missed_time *missed, pid_t pid, uint32_t tid,
                             struct record_sample *sample, uint32_t size)
{
    const struct sample_frame *frame = sample->frames;
    if (size == sizeof *sample + sizeof *frame && frame->kind == FRAME_MARKER &&
        marker_is_missed_time(frame->position)) {
        struct process_account *account = find_process(missed, pid);
        struct thread_account *thread = account ? thread_of(account, tid) : NULL;
        uint64_t repeated = !thread                                  ? 0
                            : thread->advance < sample->facts.weight ? thread->advance
                                                                     : sample->facts.weight;
        if (thread)
            thread->advance = 0;
        sample->facts.weight -= repeated;
        missed->totals[frame->position] += sample->facts.weight;
    }
    missed_time_note_weight(missed, pid, tid, sample->facts.weight);
}

static int64_t shortfall_of(const struct missed_time *missed, const struct process_account *account)
{
    uint64_t start = account->process.cpu_at_start;
    return (account->cpu > start ? (int64_t)((account->cpu - start) / missed->period) : 0) -
           account->explained;
}

static int64_t periods_in(const struct missed_time *missed, uint64_t time)
{
    return (int64_t)(time / missed->period) + 1;
}

void missed_time_forgive(struct missed_time *missed)
{
    for (size_t i = 0; i < missed->processes.count; i++) {
        struct process_account *account = &missed->processes.items[i];
        int64_t shortfall = shortfall_of(missed, account);
        account->explained += shortfall > 0 ? shortfall : 0;
    }
}

static void write_missed(struct missed_time *missed, struct process_account *account,
                         const struct record_thread *thread, enum frame_marker marker, uint64_t weight)
{
    _Alignas(struct record_sample)
        uint8_t payload[sizeof(struct record_sample) + sizeof(struct sample_frame)] = {0};
    struct record_sample *sample = (struct record_sample *)payload;
    sample->facts = (struct sample_facts){.time = monotonic_now(), .weight = weight, .flags = SAMPLE_DERIVED};
    sample->state = VM_STATE_HOST;
    sample->frames[0] = (struct sample_frame){.kind = FRAME_MARKER, .position = marker};
    struct sample_owner owner = {
        .stream = decoder_stream_open(missed->sink->decoder, process_access(account->pid))};
    owner_define(missed->sink, &account->process, thread, account->pid, &owner);
    sink_take_record(missed->sink, &owner, (struct record_header){RECORD_SAMPLE, sizeof payload}, payload);
    decoder_stream_close(owner.stream);
    account->explained += (int64_t)weight;
    missed->totals[marker] += weight;
}

static void ask_for_adoption(struct session *session, pid_t pid, pid_t tid)
{
    session->strays[(uint32_t)tid % SESSION_MAX_STRAYS] = (uint64_t)pid << 32 | (uint32_t)tid;
}

static bool is_listed(const pid_list *tids, pid_t tid)
{
    for (size_t i = 0; i < tids->count; i++)
        if (tids->items[i] == tid)
            return true;
    return false;
}

/* The periods of a thread's CPU time that no sample stands for yet. `behind` is its CPU time since the last
 * inspection, less its samples.
 *
 * At the first inspection `behind` also includes time from before the recording, which is not owed. That is
 * at most the whole process's CPU time at the start, so what exceeds it is owed for certain. A thread that
 * has run since may also owe the time that it took to notice the recording, up to USUAL_LAG. */
static int64_t owed_by(const struct missed_time *missed, const struct process_account *account,
                       const struct thread_account *thread, int64_t behind, bool is_running)
{
    if (thread->cpu)
        return thread->owed + behind;
    int64_t for_certain = behind - (int64_t)(account->process.cpu_at_start / missed->period);
    int64_t most = thread->weight || is_running ? periods_in(missed, USUAL_LAG) : 0;
    return for_certain > most ? for_certain : behind < most ? behind : most;
}

static void inspect_thread(struct missed_time *missed, struct process_account *account, pid_t tid,
                           const pid_list *with_timers)
{
    struct silent_thread seen;
    if (!silent_thread_read(&seen, account->pid, tid, (uint32_t)account->pid != account->process.pid))
        return;
    struct thread_account *thread = thread_of(account, seen.identity.tid);
    thread->is_alive = true;
    if (seen.cpu < thread->cpu)
        return;
    bool has_timers = thread->has_timers || is_listed(with_timers, tid);
    int64_t behind = (int64_t)((seen.cpu - thread->cpu) / missed->period) - (int64_t)thread->weight;
    int64_t owed = has_timers ? owed_by(missed, account, thread, behind, seen.is_running) : 0;
    if (behind <= periods_in(missed, thread->advance ? 0 : USUAL_LAG)) {
        account->owed_by_living += owed > 0 ? owed : 0;
        return;
    }
    enum frame_marker cause =
        silent_thread_cause(&seen, signal_choice_number(missed->session->signal), has_timers);
    if (cause == MARKER_MISSED_OTHER)
        thread->owed = owed > 0 ? owed : 0;
    account->owed_by_living += thread->owed;
    if (!thread->cpu && !seen.is_running)
        behind -= (int64_t)(account->process.cpu_at_start / missed->period);
    int64_t shortfall = shortfall_of(missed, account);
    int64_t weight = behind < shortfall ? behind : shortfall;
    thread->cpu = seen.cpu;
    thread->weight = 0;
    if (cause == MARKER_MISSED_OTHER || weight <= 0)
        return;
    if (outside_feed_covers(missed->feed, (uint32_t)tid, missed->now)) {
        account->explained += weight;
        return;
    }
    write_missed(missed, account, &seen.identity, cause, (uint64_t)weight);
    thread->advance += (uint64_t)weight;
    if (cause == MARKER_MISSED_THREAD && silent_thread_can_be_adopted(&seen))
        ask_for_adoption(missed->session, account->pid, tid);
}

static void inspect_threads(struct missed_time *missed, struct process_account *account)
{
    uint64_t start = read_clock(CLOCK_THREAD_CPUTIME_ID);
    pid_list tids = process_threads(account->pid);
    pid_list with_timers = threads_with_timers(account->pid);
    account->owed_by_living = 0;
    for (size_t i = 0; i < tids.count; i++)
        inspect_thread(missed, account, tids.items[i], &with_timers);
    free(with_timers.items);
    free(tids.items);
    size_t kept = 0;
    for (size_t i = 0; i < account->threads.count; i++) {
        if (account->threads.items[i].is_alive)
            account->threads.items[kept++] = account->threads.items[i];
    }
    account->threads.count = kept;
    for (size_t i = 0; i < kept; i++)
        account->threads.items[i].is_alive = false;
    account->inspected_at = shortfall_of(missed, account);
    account->next_inspection = missed->now + REST_FACTOR * (read_clock(CLOCK_THREAD_CPUTIME_ID) - start);
}

static bool read_cpu(struct process_account *account)
{
    struct timespec time;
    if (clock_gettime(account->clock, &time) != 0)
        return false;
    account->cpu = (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
    return true;
}

/* The rings are drained after the clock is read, so a slow recorder finds more samples than CPU time. If that
 * surplus were written off, it would come back as a shortfall. Only a newer reading shows a true one. */
static int64_t true_surplus(const struct missed_time *missed, struct process_account *account)
{
    int64_t shortfall = read_cpu(account) ? shortfall_of(missed, account) : 0;
    return shortfall < 0 ? -shortfall : 0;
}

static void write_for_process(struct missed_time *missed, struct process_account *account,
                              enum frame_marker marker, int64_t weight)
{
    struct record_thread whole = {.tid = account->process.pid};
    silent_thread_name(account->pid, account->pid, whole.name);
    write_missed(missed, account, &whole, marker, (uint64_t)weight);
}

/* Returns what is left of `rest` without the time that living threads owe. Each may report that at its next
 * signal, so it is written only at the end. */
static int64_t take_out_owed(struct missed_time *missed, struct process_account *account, int64_t rest,
                             bool is_final)
{
    if (is_final || missed->now >= account->next_inspection)
        inspect_threads(missed, account);
    int64_t shortfall = shortfall_of(missed, account);
    rest = shortfall < rest ? shortfall : rest;
    int64_t owed = account->owed_by_living < rest ? account->owed_by_living : rest;
    if (is_final && owed > 0)
        write_for_process(missed, account, MARKER_MISSED_BETWEEN_TICKS, owed);
    return rest - owed;
}

/* What no living thread explains: mostly threads that have ended. Without the task clock, a thread that
 * sleeps through the scheduler's ticks may be far behind and still catch up, so wait for the end. */
static void write_rest(struct missed_time *missed, struct process_account *account, bool is_final)
{
    int64_t shortfall = shortfall_of(missed, account);
    account->least_of_late = shortfall < account->least_of_late ? shortfall : account->least_of_late;
    bool may_catch_up = !missed->session->perf_ready || missed->session->problems & PROBLEM_PERF_DENIED;
    if (!is_final && (missed->now < account->patience_ends || may_catch_up))
        return;
    int64_t rest = is_final ? shortfall : account->least_of_late;
    uint64_t since = account->cpu_at_patience ? account->cpu_at_patience : account->process.cpu_at_start;
    int64_t tolerated = periods_in(missed, USUAL_LAG + (account->cpu - since) / TOLERATED_PART) +
                        (int64_t)account->threads.count;
    bool is_reported = !missed->feed->has_sampled;
    if (is_reported && rest > tolerated)
        rest = take_out_owed(missed, account, rest, is_final);
    if (is_reported && rest > tolerated)
        write_for_process(missed, account, MARKER_MISSED_OTHER, rest);
    else
        account->explained += rest < 0 ? -true_surplus(missed, account) : rest;
    account->least_of_late = account->inspected_at = shortfall_of(missed, account);
    account->patience_ends = missed->now + PATIENCE;
    account->cpu_at_patience = account->cpu;
}

void missed_time_read_clocks(struct missed_time *missed, uint64_t now)
{
    missed->is_last = !now;
    missed->now = now ? now : monotonic_now();
    missed->is_looking = missed->is_last || now >= missed->next_look;
    if (!missed->is_looking)
        return;
    missed->next_look = now + LOOK_INTERVAL;
    for (size_t i = missed->processes.count; i-- > 0;)
        if (!read_cpu(&missed->processes.items[i]))
            drop_process(missed, &missed->processes.items[i]);
}

/* Returns false if the process has called exec without telling us. */
static bool settle_process(struct missed_time *missed, struct process_account *account)
{
    bool is_final = missed->is_last || account->leaves;
    int64_t shortfall = shortfall_of(missed, account);
    bool has_grown = shortfall > (is_final ? 0 : account->inspected_at) + periods_in(missed, USUAL_LAG);
    if (has_grown && program_of(account->pid) != account->program)
        return false;
    if (has_grown && (is_final || missed->now >= account->next_inspection))
        inspect_threads(missed, account);
    write_rest(missed, account, is_final);
    return true;
}

void missed_time_settle(struct missed_time *missed)
{
    for (size_t i = missed->processes.count; i-- > 0;) {
        struct process_account *account = &missed->processes.items[i];
        bool is_due = account->leaves ? read_cpu(account) : missed->is_looking && account->cpu;
        if ((missed->is_active && is_due && !settle_process(missed, account)) || account->leaves)
            drop_process(missed, account);
    }
}

uint64_t missed_time_total(const struct missed_time *missed, enum frame_marker marker)
{
    return missed->totals[marker];
}
