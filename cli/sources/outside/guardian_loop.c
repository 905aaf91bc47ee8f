#include "cli/sources/outside/guardian_loop.h"

#include "base/random.h"
#include "cli/sources/outside/stop_sample.h"
#include "cli/sources/outside/tracking.h"
#include "cli/support/punctual.h"

#define EXCHANGE_INTERVAL (20 * MILLISECOND)
#define SHORTEST_SCAN_PAUSE (10 * MILLISECOND)
/* A timer wakes the guardian within this time, unless it has had to wait for a processor. */
#define PUNCTUAL (MILLISECOND / 12)
#define SETTLE_INTERVAL (250 * MILLISECOND)

enum {
    /* Builds that the guardian finds are numbered apart from a session's. */
    FIRST_BUILD = 32,
    /* With more than this unsent, no thread is stopped: the recorder is suspended, or far behind. */
    LONGEST_BACKLOG = 16 << 20,
    SCAN_COST_RATIO = 50,
    MOST_LATE_PERIODS = 3,
    MOST_RETRIES = 3
};

struct schedule {
    uint64_t look, scan, exchange, settle;
    uint64_t due; /* of the look, before any retry */
    unsigned retries;
    uint64_t random;
    uint64_t scan_cost, cpu_told;
    size_t backlog;
};

/* Call it before long work: a thread that stopped during that work would be held until it ends. */
static void wait_for_stops(struct guardian *guardian)
{
    uint64_t deadline = monotonic_now() + EXCHANGE_INTERVAL;
    while (stop_sample_serve(guardian) && guardian->request_count && monotonic_now() < deadline)
        thread_stopper_sleep(deadline);
}

static void look_at_threads(struct guardian *guardian, struct schedule *schedule, uint64_t now)
{
    uint64_t chance = next_random(&schedule->random);
    /* A guardian that wakes late got its CPU because some thread blocked or woke another, so a sample now
     * would be biased towards those places. Sleep again briefly. */
    if (now > schedule->look + PUNCTUAL && schedule->retries < MOST_RETRIES &&
        guardian->period > 4 * PUNCTUAL) {
        schedule->retries++;
        schedule->look = now + PUNCTUAL + chance % (2 * PUNCTUAL);
        return;
    }
    double late = (double)(now - schedule->due) / (double)guardian->period;
    double looks = late < 1 ? 1 : 1 + (late < MOST_LATE_PERIODS ? late : MOST_LATE_PERIODS);
    /* Random intervals avoid lockstep with a periodic program. */
    schedule->due =
        (late < 1 ? schedule->due : now) + guardian->period * 3 / 4 + chance % (guardian->period / 2);
    schedule->look = schedule->due;
    schedule->retries = 0;
    struct thread_times own = {0};
    thread_status_times(&guardian->own_status, &own);
    guardian->own_queued = own.queued;
    if (schedule->backlog > LONGEST_BACKLOG)
        return;
    placement_begin_round(&guardian->placement);
    /* A look may drop any thread from the list. */
    pid_list tids = {0};
    for (const struct tracked_thread *thread = guardian->threads; thread; thread = thread->hh.next)
        *ARRAY_PUSH(tids) = thread->tid;
    for (size_t i = 0; i < tids.count; i++) {
        struct tracked_thread *thread;
        HASH_FIND(hh, guardian->threads, &tids.items[i], sizeof *tids.items, thread);
        if (thread)
            stop_sample_look(guardian, thread, now, looks);
        if (guardian->request_count)
            stop_sample_serve(guardian);
    }
    free(tids.items);
}

static void settle(struct guardian *guardian)
{
    for (struct tracked_process *process = guardian->processes; process; process = process->hh.next)
        if (guardian->plan.root && process->has_lua)
            stop_sample_settle(guardian, process);
}

static void scan(struct guardian *guardian, struct schedule *schedule)
{
    uint64_t before = read_clock(CLOCK_THREAD_CPUTIME_ID);
    tracking_scan(guardian, wait_for_stops);
    uint64_t cost = read_clock(CLOCK_THREAD_CPUTIME_ID) - before;
    /* The first scan of a program costs far more than later ones. */
    uint64_t pause = (cost < schedule->scan_cost ? cost : schedule->scan_cost) * SCAN_COST_RATIO;
    uint64_t now = monotonic_now();
    schedule->scan_cost = cost;
    schedule->scan = now + (!guardian->plan.root          ? SECOND
                            : pause > SHORTEST_SCAN_PAUSE ? pause
                                                          : SHORTEST_SCAN_PAUSE);
    if (now >= schedule->settle) {
        settle(guardian);
        schedule->settle = now + SETTLE_INTERVAL;
    }
}

static void tell_counts(struct guardian *guardian, struct schedule *schedule)
{
    uint64_t cpu = read_clock(CLOCK_PROCESS_CPUTIME_ID);
    guardian->counts.cpu_nanoseconds = cpu - schedule->cpu_told;
    schedule->cpu_told = cpu;
    channel_put(&guardian->channel, (struct message){.type = MESSAGE_COUNTS, .size = sizeof guardian->counts},
                &guardian->counts);
    guardian->counts = (struct outside_counts){0};
}

static void exchange_messages(struct guardian *guardian, struct schedule *schedule)
{
    struct message message;
    channel_receive(&guardian->channel);
    for (const void *payload; (payload = channel_next(&guardian->channel, &message));) {
        if (message.type == MESSAGE_BUILD) {
            *ARRAY_PUSH(guardian->catalog.builds) = copy_bytes(payload, message.size);
            guardian->builds_told++;
        } else if (message.type == MESSAGE_WATCH) {
            wait_for_stops(guardian);
            tracking_watch(guardian, payload);
        }
    }
    if (guardian->counts.longest_pause)
        tell_counts(guardian, schedule);
    schedule->backlog = channel_send(&guardian->channel);
    schedule->exchange = monotonic_now() + (schedule->backlog ? MILLISECOND : EXCHANGE_INTERVAL);
}

static bool has_work(const struct guardian *guardian)
{
    bool may_get_more = !guardian->plan.root || guardian->plan.only_descendants || !guardian->has_begun;
    return !guardian->channel.is_closed && (guardian->processes || may_get_more);
}

static uint64_t earlier(uint64_t one, uint64_t other)
{
    return one < other ? one : other;
}

static _Noreturn void finish(struct guardian *guardian, struct schedule *schedule)
{
    settle(guardian);
    for (struct tracked_thread *thread = guardian->threads; thread; thread = thread->hh.next)
        if (thread->is_requested)
            thread_stop_release(&guardian->stopper, thread->tid);
    tell_counts(guardian, schedule);
    channel_put(&guardian->channel, (struct message){.type = MESSAGE_FINISHED}, NULL);
    while (channel_send(&guardian->channel)) {
        thread_stopper_tend(&guardian->stopper);
        thread_stopper_sleep(monotonic_now() + MILLISECOND);
    }
    close(guardian->channel.socket);
    thread_stopper_deinit(&guardian->stopper);
    _exit(0);
}

void guardian_run(const struct guardian_plan *plan, int link)
{
    struct guardian guardian = {.plan = *plan,
                                .period = SECOND / plan->settings.frequency,
                                .channel.socket = link,
                                .catalog = {.layout_file = plan->layout_file, .first_index = FIRST_BUILD}};
    struct schedule schedule = {.look = monotonic_now(), .random = monotonic_now()};
    schedule.due = schedule.look;
    thread_status_init_for_stat(&guardian.own_status, getpid(), getpid());
    placement_init(&guardian.placement, getppid());
    ask_for_punctual_wakeups();
    while (has_work(&guardian)) {
        uint64_t now = monotonic_now();
        stop_sample_serve(&guardian);
        if (now >= schedule.look)
            look_at_threads(&guardian, &schedule, now);
        if (now >= schedule.scan)
            scan(&guardian, &schedule);
        /* Wall mode gives the time of our stops to the latest stack, which must not be stale. */
        if (now >= schedule.exchange ||
            (plan->settings.mode == SAMPLING_WALL && guardian.counts.longest_pause))
            exchange_messages(&guardian, &schedule);
        /* Other work waits for the next look, unless that is far off: each wake-up may preempt one
         * of the threads. */
        uint64_t chores = earlier(schedule.scan, schedule.exchange);
        bool is_look_near = guardian.threads && schedule.look < chores + SHORTEST_SCAN_PAUSE;
        thread_stopper_sleep(is_look_near ? schedule.look : chores);
    }
    finish(&guardian, &schedule);
}
