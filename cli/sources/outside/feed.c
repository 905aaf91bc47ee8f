#include "cli/sources/outside/feed.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "cli/sources/outside/guardian_loop.h"
#include "inspect/unwind/library.h"
#include "symbolize/process/guardian.h"
#include "symbolize/process/process_access.h"

/* An agent's samples of a thread may be drained this long after the guardian has given it up. */
#define COVER_MEMORY (2 * SECOND)
#define FINISH_PATIENCE (5 * SECOND)

enum {
    MOST_REFUSALS = 8,
    /* Bounds one collection, so that the recorder gets to its other work. */
    MOST_RECEIVES = 16
};

struct fed_process {
    pid_t pid;
    struct record_process identity;
    struct decoder_stream *stream;
    UT_hash_handle hh;
};

struct fed_thread {
    pid_t tid, pid;
    struct record_thread identity;
    struct sample_owner owner;
    uint64_t since, until; /* the second is 0 while it is sampled */
    UT_hash_handle hh;
};

struct birth {
    struct guardian_plan plan;
    sem_t done;
    int link, error;
};

/* The guardian is the child of a thread of its own, so the main thread's children are only the command's. */
static void *keep_guardian(void *argument)
{
    struct birth *birth = argument;
    pid_t guardian = guardian_start(&birth->link);
    if (guardian == 0)
        guardian_run(&birth->plan, birth->link);
    birth->error = guardian < 0 ? errno : 0;
    sem_post(&birth->done);
    if (guardian > 0)
        waitpid(guardian, NULL, 0);
    return NULL;
}

bool outside_feed_start(struct outside_feed *feed, struct sink *sink, const struct guardian_plan *plan)
{
    *feed = (struct outside_feed){.sink = sink, .channel = {.socket = -1, .is_closed = true}};
    const char *problem = unwind_library_load(NULL);
    if (problem)
        *ARRAY_PUSH(feed->problems) = copy_text(problem);
    struct birth birth = {.plan = *plan};
    sigset_t all, before;
    pthread_t keeper;
    sem_init(&birth.done, 0, 0);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&keeper, NULL, keep_guardian, &birth);
    if (!error) {
        pthread_detach(keeper);
        while (sem_wait(&birth.done) != 0)
            continue;
        error = birth.error;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!error)
        feed->channel = (struct channel){.socket = birth.link};
    errno = error;
    return !error;
}

static struct fed_thread *find_thread(const struct outside_feed *feed, pid_t tid)
{
    struct fed_thread *thread;
    HASH_FIND(hh, feed->threads, &tid, sizeof tid, thread);
    return thread;
}

static struct fed_process *find_process(const struct outside_feed *feed, pid_t pid)
{
    struct fed_process *process;
    HASH_FIND(hh, feed->processes, &pid, sizeof pid, process);
    return process;
}

static void define_owner(struct outside_feed *feed, struct fed_thread *thread)
{
    const struct fed_process *process = find_process(feed, thread->pid);
    struct capture_writer *writer = feed->sink->writer;
    thread->owner = (struct sample_owner){.stream = process->stream, .tid = (uint32_t)thread->tid};
    if (!writer)
        return;
    thread->owner.process =
        capture_write(writer, &(struct capture_process){.pid = (uint32_t)process->pid,
                                                        .instance = process->identity.birth,
                                                        .parent_pid = process->identity.parent,
                                                        .command = process->identity.command});
    thread->owner.thread =
        capture_write(writer, &(struct capture_thread){thread->owner.process, (uint32_t)thread->tid,
                                                       thread->identity.name});
}

void outside_feed_define_owners(struct outside_feed *feed)
{
    for (struct fed_thread *thread = feed->threads; thread; thread = thread->hh.next)
        if (!thread->until)
            define_owner(feed, thread);
}

static void drop_process(struct outside_feed *feed, struct fed_process *process)
{
    HASH_DEL(feed->processes, process); /* NOLINT(clang-analyzer-unix.Malloc): it cannot follow uthash */
    decoder_stream_close(process->stream);
    free(process);
}

static void drop_thread(struct outside_feed *feed, struct fed_thread *thread)
{
    HASH_DEL(feed->threads, thread); /* NOLINT(clang-analyzer-unix.Malloc): it cannot follow uthash */
    free(thread);
}

static void take_thread(struct outside_feed *feed, struct message message,
                        const struct thread_identity *identity)
{
    struct fed_process *process = find_process(feed, message.pid);
    if (!process) {
        process = allocate(1, sizeof *process);
        process->pid = message.pid;
        process->stream = decoder_stream_open(feed->sink->decoder, process_access(message.pid));
        HASH_ADD(hh, feed->processes, pid, sizeof process->pid, process);
    }
    process->identity = identity->process;
    struct fed_thread *thread = find_thread(feed, message.tid);
    if (thread && thread->until)
        drop_thread(feed, thread);
    thread = find_thread(feed, message.tid);
    if (!thread) {
        thread = allocate(1, sizeof *thread);
        *thread = (struct fed_thread){.tid = message.tid, .pid = message.pid, .since = message.time};
        HASH_ADD(hh, feed->threads, tid, sizeof thread->tid, thread);
    }
    thread->identity = identity->thread;
    define_owner(feed, thread);
    if (feed->sink->wall) {
        wall_sampler_watch(feed->sink->wall, &identity->process, &identity->thread, true);
        wall_sampler_leave_queued_time(feed->sink->wall, (uint32_t)thread->tid, true);
    }
}

static void end_thread(struct outside_feed *feed, struct fed_thread *thread, uint64_t time)
{
    thread->until = time;
    if (feed->sink->wall)
        wall_sampler_leave_queued_time(feed->sink->wall, (uint32_t)thread->tid, false);
}

static void take_build(struct outside_feed *feed, const struct known_build *build)
{
    sink_add_build(feed->sink, build);
    feed->has_build = true;
    for (size_t i = 0; i < feed->problems.count; i++)
        if (strcmp(feed->problems.items[i], build->description.problem) == 0)
            return;
    if (build->description.problem[0])
        *ARRAY_PUSH(feed->problems) = copy_text(build->description.problem);
}

static void take_counts(struct ring_tally *tally, const struct outside_counts *counts)
{
    struct ring_tally more = {.pauses = counts->pauses,
                              .longest_pause = counts->longest_pause,
                              .helper_cpu_nanoseconds = counts->cpu_nanoseconds,
                              .counts.overruns = counts->pauses.overruns};
    ring_tally_add(tally, &more);
}

static void take_message(struct outside_feed *feed, struct message message, const void *payload)
{
    struct fed_thread *thread = find_thread(feed, message.tid);
    struct fed_process *process = find_process(feed, message.pid);
    if (message.type == MESSAGE_THREAD) {
        take_thread(feed, message, payload);
    } else if (message.type == MESSAGE_THREAD_END && thread) {
        end_thread(feed, thread, message.time);
    } else if (message.type == MESSAGE_PROCESS_END && process) {
        drop_process(feed, process);
    } else if (message.type == MESSAGE_SHORT_THREADS) {
        feed->has_short_threads = true;
    } else if (message.type == MESSAGE_FINISHED) {
        feed->has_finished = true;
    } else if (message.type == MESSAGE_BUILD) {
        take_build(feed, payload);
    } else if (message.type == MESSAGE_COUNTS) {
        take_counts(&feed->sink->news, payload);
    } else if (message.type == MESSAGE_NOTICE && feed->refusals.count < MOST_REFUSALS) {
        *ARRAY_PUSH(feed->refusals) = copy_text(payload);
    } else if (message.type < MESSAGE_BUILD && thread && !thread->until) {
        feed->has_sampled = true;
        feed->sink->news.damaged += !sink_take_record(
            feed->sink, &thread->owner, (struct record_header){message.type, message.size}, payload);
    }
}

bool outside_feed_collect(struct outside_feed *feed)
{
    bool was_closed = feed->channel.is_closed;
    if (!was_closed)
        channel_send(&feed->channel);
    for (int i = 0; !was_closed && i < MOST_RECEIVES && channel_receive(&feed->channel); i++) {
        struct message message;
        for (const void *payload; (payload = channel_next(&feed->channel, &message));)
            take_message(feed, message, payload);
    }
    uint64_t now = monotonic_now();
    struct fed_thread *thread, *next;
    HASH_ITER (hh, feed->threads, thread, next) {
        if (feed->channel.is_closed && !thread->until)
            end_thread(feed, thread, now);
        if (thread->until && now > thread->until + COVER_MEMORY)
            drop_thread(feed, thread);
    }
    return !feed->channel.is_closed;
}

void outside_feed_sleep(const struct outside_feed *feed, uint64_t nanoseconds)
{
    struct timespec timeout = to_timespec(nanoseconds);
    ppoll(&(struct pollfd){.fd = feed->channel.socket, .events = POLLIN}, !feed->channel.is_closed, &timeout,
          NULL);
}

void outside_feed_finish(struct outside_feed *feed)
{
    shutdown(feed->channel.socket, SHUT_WR);
    for (uint64_t start = monotonic_now();
         outside_feed_collect(feed) && monotonic_now() < start + FINISH_PATIENCE;)
        outside_feed_sleep(feed, SECOND);
}

void outside_feed_close(struct outside_feed *feed)
{
    struct fed_thread *thread, *next_thread;
    struct fed_process *process, *next_process;
    HASH_ITER (hh, feed->threads, thread, next_thread)
        drop_thread(feed, thread);
    HASH_ITER (hh, feed->processes, process, next_process)
        drop_process(feed, process);
    channel_deinit(&feed->channel);
}

void outside_feed_deinit(struct outside_feed *feed)
{
    while (feed->problems.count)
        free(feed->problems.items[--feed->problems.count]);
    while (feed->refusals.count)
        free(feed->refusals.items[--feed->refusals.count]);
    free(feed->problems.items);
    free(feed->refusals.items);
}

void outside_feed_share_build(struct outside_feed *feed, const struct known_build *build)
{
    channel_put(&feed->channel, (struct message){.type = MESSAGE_BUILD, .size = sizeof *build}, build);
}

void outside_feed_watch(struct outside_feed *feed, const struct thread_identity *identity)
{
    const struct fed_thread *thread = find_thread(feed, (pid_t)identity->thread.tid);
    if (!feed->channel.is_closed && (!thread || thread->until))
        channel_put(&feed->channel, (struct message){.type = MESSAGE_WATCH, .size = sizeof *identity},
                    identity);
}

bool outside_feed_covers(const struct outside_feed *feed, uint32_t tid, uint64_t time)
{
    const struct fed_thread *thread = find_thread(feed, (pid_t)tid);
    return thread && time >= thread->since && (!thread->until || time < thread->until);
}
