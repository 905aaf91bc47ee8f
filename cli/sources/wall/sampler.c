#include "cli/sources/wall/sampler.h"

#include <stdlib.h>
#include <unistd.h>
#include <uthash.h>
#include <utlist.h>

#include "base/clock.h"
#include "base/random.h"
#include "cli/capture/writer.h"
#include "cli/sources/wall/blocked_stack.h"
#include "cli/sources/wall/coroutine_sampler.h"
#include "cli/support/punctual.h"
#include "inspect/unwind/library.h"
#include "symbolize/process/thread_status.h"

/* A thread that has long been idle is looked at less often, so that thousands of them cost little. At most
 * this share of a wait can then go to the next one. */
enum {
    IDLE_BACKOFF = 64
};
#define LONGEST_PAUSE (100 * MILLISECOND)

struct watched_process {
    uint32_t pid, thread_count;
    uint64_t birth;
    bool has_left_lua; /* it has called exec, and is another program now */
    struct blocked_stacks *stacks;
    struct watched_process *prev, *next;
};

struct watched_thread {
    uint32_t tid;
    uint64_t birth;
    struct watched_process *process;
    struct zone_roots zone_roots;
    struct thread_status status;
    page_list pages; /* that its last walk read */
    uint64_t last_look, next_look;
    uint64_t last_turn; /* at the last look */
    uint64_t blocked_since;
    /* Up to where its blocked and its queued time have been written. The first is on a clock that stands
     * still while the thread runs or queues. */
    uint64_t blocked_written, queued_written;
    uint64_t blocked_turn; /* while thread_times.turns has this value, `latest` is where it waits */
    bool has_new_sample;   /* `latest` has come from its agent since the last look */
    bool leaves_queued_time;
    struct decoded_sample latest;
    UT_hash_handle hh;
};

struct wall_sampler {
    struct decoder *decoder;
    struct build_catalog *builds;
    uint64_t period;
    enum stack_mode stacks;
    struct watched_process *processes;
    struct watched_thread *threads;
    struct coroutine_sampler *coroutines; /* NULL without --coroutines */
    struct wall_news news;
    uint64_t random;
};

static const char access_denied[] =
    "the recorder may not read a process, so its waiting time has no stacks. A process that has changed its "
    "user, "
    "or a Yama ptrace_scope of 2 or 3, forbids it: record as root, or with CAP_SYS_PTRACE";
static const char no_statistics[] =
    "waiting time is missing, so the shares are those of running time: this kernel does not count a thread's "
    "turns on a processor. Record on one with /proc/PID/schedstat (CONFIG_SCHED_INFO)";
static const char no_queued_time[] =
    "waits for a processor count as blocked time: this kernel does not tell them from real waits. Record on "
    "one with /proc/PID/schedstat (CONFIG_SCHED_INFO)";
static const char other_namespace[] = "the waiting time of a process in another PID namespace is missing: "
                                      "record from inside its container, or with --sampler outside";

/* A thread that has never run has no counts either, so it is the recorder's own that tell. */
static bool lacks_schedstat(void)
{
    struct thread_times own;
    return thread_status_times(&(struct thread_status){.pid = getpid(), .tid = getpid(), .times_file = -1},
                               &own) &&
           own.is_estimate;
}

struct wall_sampler *wall_sampler_create(struct decoder *decoder, struct build_catalog *builds,
                                         const struct recording_settings *settings)
{
    struct wall_sampler *sampler = allocate(1, sizeof *sampler);

    *sampler = (struct wall_sampler){.decoder = decoder,
                                     .builds = builds,
                                     .period = SECOND / settings->frequency,
                                     .stacks = (enum stack_mode)settings->stacks,
                                     .news.problem = unwind_library_load(NULL),
                                     .random = monotonic_now()};
    if (settings->coroutines)
        sampler->coroutines = coroutine_sampler_create(sampler->period);
    return sampler;
}

static void forget_thread(struct wall_sampler *sampler, struct watched_thread *thread)
{
    struct watched_process *process = thread->process;
    HASH_DEL(sampler->threads, thread); /* NOLINT(clang-analyzer-unix.Malloc): it cannot follow uthash */
    thread_status_deinit(&thread->status);
    free(thread->pages.items);
    free(thread);
    if (--process->thread_count)
        return;
    DL_DELETE(sampler->processes, process);
    if (sampler->coroutines)
        coroutine_sampler_forget(sampler->coroutines, process->stacks);
    blocked_stacks_destroy(process->stacks);
    free(process);
}

void wall_sampler_destroy(struct wall_sampler *sampler)
{
    struct watched_thread *thread, *next;
    HASH_ITER (hh, sampler->threads, thread, next)
        forget_thread(sampler, thread);
    coroutine_sampler_destroy(sampler->coroutines);
    free(sampler);
}

static struct watched_process *process_for(struct wall_sampler *sampler, const struct record_process *record)
{
    if (!sampler->processes)
        ask_for_punctual_wakeups(); /* not before the host has been started, which would inherit it */
    struct watched_process *process = sampler->processes;
    while (process && !(process->pid == record->pid && process->birth == record->birth))
        process = process->next;
    if (!process) {
        process = allocate(1, sizeof *process);
        process->pid = record->pid;
        process->birth = record->birth;
        process->stacks = blocked_stacks_create(sampler->decoder, sampler->builds, (pid_t)record->pid);
        DL_APPEND(sampler->processes, process);
    }
    return process;
}

static uint64_t blocked_clock(uint64_t now, const struct thread_times *times)
{
    return now - times->running - times->queued;
}

void wall_sampler_watch(struct wall_sampler *sampler, const struct record_process *process,
                        const struct record_thread *record, bool shares_ids)
{
    if (!shares_ids) {
        sampler->news.problem = other_namespace;
        return;
    }
    struct watched_thread *thread;
    HASH_FIND(hh, sampler->threads, &record->tid, sizeof record->tid, thread);
    if (thread && thread->birth == record->birth && thread->process->birth == process->birth)
        return;
    if (thread)
        forget_thread(sampler, thread); /* it has called exec */

    struct thread_times times = {0};
    thread = allocate(1, sizeof *thread);
    *thread = (struct watched_thread){.tid = record->tid,
                                      .birth = record->birth,
                                      .zone_roots = record->zone_roots,
                                      .process = process_for(sampler, process)};
    thread->process->thread_count++;
    if (sampler->coroutines)
        coroutine_sampler_watch(sampler->coroutines, thread->process->stacks, process, record->zone_roots);
    thread_status_init(&thread->status, (pid_t)process->pid, (pid_t)record->tid);
    HASH_ADD(hh, sampler->threads, tid, sizeof thread->tid, thread);
    if (thread_status_times(&thread->status, &times) && times.is_estimate && lacks_schedstat())
        sampler->news.problem =
            !times.turns && thread_status_is_blocked(&thread->status) ? no_statistics : no_queued_time;
    thread->blocked_written = blocked_clock(monotonic_now(), &times);
    thread->queued_written = times.queued;
}

void wall_sampler_leave_queued_time(struct wall_sampler *sampler, uint32_t tid, bool is_left)
{
    struct watched_thread *thread;
    HASH_FIND(hh, sampler->threads, &tid, sizeof tid, thread);
    if (thread)
        thread->leaves_queued_time = is_left;
}

void wall_sampler_note_sample(struct wall_sampler *sampler, uint32_t tid, const struct decoder_stream *stream)
{
    struct watched_thread *thread;
    struct decoded_sample sample;
    HASH_FIND(hh, sampler->threads, &tid, sizeof tid, thread);
    if (thread && decoder_last_sample(stream, &sample) && sample.record.time > thread->latest.record.time &&
        !(sample.record.flags & CAPTURE_SAMPLE_DERIVED)) {
        thread->latest = sample;
        thread->blocked_turn = 0;
        thread->has_new_sample = true;
        if (sampler->coroutines)
            coroutine_sampler_note_vm(sampler->coroutines, thread->process->stacks, sample.global);
    }
}

static uint64_t whole_periods(const struct wall_sampler *sampler, uint64_t clock, uint64_t written)
{
    return (int64_t)(clock - written) > 0 ? (clock - written) / sampler->period : 0;
}

/* Returns false if that stack belongs to an earlier capture. */
static bool repeat_latest(struct wall_sampler *sampler, const struct watched_thread *thread, uint64_t now,
                          uint64_t periods, uint32_t flags)
{
    struct decoded_sample sample = thread->latest;
    sample.record.time = now;
    sample.record.weight = periods;
    sample.record.flags = (sample.record.flags & CAPTURE_SAMPLE_TRACE_EXIT) | CAPTURE_SAMPLE_OFF_CPU | flags;
    if (!decoder_repeat_sample(sampler->decoder, &sample))
        return false;
    sampler->news.weight += periods;
    return true;
}

/* Returns false if the thread is not blocked, or did not stay so. */
static bool hold_blocked_stack(struct wall_sampler *sampler, struct watched_thread *thread,
                               struct thread_times *times)
{
    struct blocked_stacks *stacks = thread->process->stacks;
    struct thread_position position;
    enum thread_activity activity = thread_status_position(&thread->status, &position);
    if (activity != THREAD_BLOCKED &&
        !(activity == THREAD_HIDDEN && thread_status_is_blocked(&thread->status)))
        return false;
    /* A ptrace stop for a sample is not a wait of the program's. A debugger's stop is still there at
     * the next look. */
    if (activity == THREAD_BLOCKED && position.call.number < 0 && times->turns != thread->last_turn &&
        thread_status_state(&thread->status) == 't')
        return false;
    enum blocked_walk walk = blocked_stacks_walk(stacks, activity == THREAD_BLOCKED ? &position : NULL,
                                                 sampler->stacks, thread->zone_roots, &thread->pages);
    thread->process->has_left_lua = walk == WALK_NO_LUA;
    if (walk != WALK_DONE && walk != WALK_DENIED)
        return false;
    uint64_t turn = times->turns;
    if (!thread_status_times(&thread->status, times) || times->turns != turn) {
        blocked_stacks_discard(stacks);
        return false;
    }
    if (walk == WALK_DENIED)
        sampler->news.problem = access_denied;
    return true;
}

/* A hypervisor's steal time shows in none of the thread's counters. A wait that began after the last look
 * cannot account for it, so it goes to where the thread was running. */
static void write_stolen_time(struct wall_sampler *sampler, struct watched_thread *thread, uint64_t now,
                              const struct thread_times *times)
{
    uint64_t stolen =
        whole_periods(sampler, blocked_clock(thread->last_look, times), thread->blocked_written);
    bool was_running = !(thread->latest.record.flags & CAPTURE_SAMPLE_OFF_CPU);
    if (stolen && was_running && repeat_latest(sampler, thread, now, stolen, CAPTURE_SAMPLE_DERIVED))
        thread->blocked_written += stolen * sampler->period;
}

static void write_new_wait(struct wall_sampler *sampler, struct watched_thread *thread,
                           struct capture_writer *writer, struct thread_times times)
{
    uint64_t now = monotonic_now();
    if (!whole_periods(sampler, blocked_clock(now, &times), thread->blocked_written) ||
        !hold_blocked_stack(sampler, thread, &times))
        return;
    write_stolen_time(sampler, thread, now, &times);
    struct sample_facts facts = {
        .time = now,
        .weight = whole_periods(sampler, blocked_clock(now, &times), thread->blocked_written),
        .flags = SAMPLE_OFF_CPU};
    capture_id process = capture_write(
        writer, &(struct capture_process){.pid = thread->process->pid, .instance = thread->process->birth});
    capture_id thread_id =
        capture_write(writer, &(struct capture_thread){.process = process, .tid = thread->tid});
    if (!facts.weight) {
        blocked_stacks_discard(thread->process->stacks);
    } else if (blocked_stacks_keep(thread->process->stacks, process, thread_id, &facts, &thread->latest)) {
        thread->blocked_written += facts.weight * sampler->period;
        sampler->news.weight += facts.weight;
        thread->blocked_turn = times.turns;
        thread->blocked_since = now;
    }
}

/* A thread that has waited and been scheduled several times since its latest stack may be anywhere, so hold
 * its time for the next stack. */
static void write_queued_time(struct wall_sampler *sampler, struct watched_thread *thread,
                              const struct thread_times *times)
{
    if (thread->leaves_queued_time)
        thread->queued_written = times->queued;
    uint64_t queued = whole_periods(sampler, times->queued, thread->queued_written);
    bool has_run_on =
        !(thread->latest.record.flags & CAPTURE_SAMPLE_OFF_CPU) &&
        !whole_periods(sampler, blocked_clock(thread->last_look, times), thread->blocked_written);
    bool is_fresh = thread->has_new_sample || has_run_on || times->turns <= thread->blocked_turn + 1;
    thread->has_new_sample = false;
    if (queued && is_fresh && repeat_latest(sampler, thread, monotonic_now(), queued, CAPTURE_SAMPLE_DERIVED))
        thread->queued_written += queued * sampler->period;
}

/* A thread that sleeps only briefly is hard to catch asleep: the sleep may be shorter than a cold walk, and
 * the interrupt that wakes the recorder often ends it too. Its time would go to the next long wait, so such a
 * thread gets more tries. */
static void write_one_of_many_waits(struct wall_sampler *sampler, struct watched_thread *thread,
                                    struct capture_writer *writer, struct thread_times times)
{
    enum {
        TRIES = 6,
        LEAST_TURNS = 3
    };
    bool naps = times.turns >= thread->last_turn + LEAST_TURNS;
    uint64_t written = thread->blocked_written;
    write_new_wait(sampler, thread, writer, times);
    for (int try = 1; naps && try < TRIES && thread->blocked_written == written; try++) {
        if (!whole_periods(sampler, blocked_clock(monotonic_now(), &times), written))
            return;
        nanosleep(&(struct timespec){.tv_nsec = 7000L * try}, NULL);
        if (thread_status_times(&thread->status, &times))
            write_new_wait(sampler, thread, writer, times);
    }
}

static void look_at(struct wall_sampler *sampler, struct watched_thread *thread,
                    struct capture_writer *writer)
{
    struct thread_times times;
    if (thread->process->has_left_lua || !thread_status_times(&thread->status, &times)) {
        forget_thread(sampler, thread);
        return;
    }
    uint64_t now = monotonic_now();
    write_queued_time(sampler, thread, &times);

    /* A thread that has been woken but not yet scheduled no longer counts as blocked. */
    struct thread_position position;
    if (times.turns != thread->blocked_turn) {
        write_one_of_many_waits(sampler, thread, writer, times);
        thread->last_turn = times.turns;
        write_queued_time(sampler, thread, &times);
    } else if (thread_status_position(&thread->status, &position) != THREAD_RUNNABLE) {
        uint64_t blocked = whole_periods(sampler, blocked_clock(now, &times), thread->blocked_written);
        if (blocked && repeat_latest(sampler, thread, now, blocked, 0))
            thread->blocked_written += blocked * sampler->period;
        else if (blocked)
            write_new_wait(sampler, thread, writer, times);
        uint64_t pause = (now - thread->blocked_since) / IDLE_BACKOFF;
        thread->next_look =
            pause < sampler->period ? 0 : now + (pause < LONGEST_PAUSE ? pause : LONGEST_PAUSE);
    }
    thread->last_look = now;
}

struct wall_news wall_sampler_look(struct wall_sampler *sampler, struct capture_writer *writer, bool is_last)
{
    uint64_t now = monotonic_now();
    if (writer && (is_last || now >= sampler->news.next_time)) {
        struct watched_thread *thread, *next;
        HASH_ITER (hh, sampler->threads, thread, next)
            if (is_last || now >= thread->next_look)
                look_at(sampler, thread, writer);
        if (sampler->coroutines)
            sampler->news.weight += coroutine_sampler_look(sampler->coroutines, writer, is_last);
    }
    if (now >= sampler->news.next_time) {
        /* Random intervals avoid lockstep with a periodic program. */
        sampler->news.next_time = now + sampler->period / 2 + next_random(&sampler->random) % sampler->period;
    }
    struct wall_news news = sampler->news;
    sampler->news = (struct wall_news){.next_time = news.next_time};
    return news;
}
