#include "cli/sources/agent/outside_clock.h"

#include "cli/sources/agent/idle_threads.h"

/* A shorter program is never stopped. */
#define FIRST_SEARCH_DELAY (40 * MILLISECOND)
#define LONGEST_SEARCH_PAUSE (250 * MILLISECOND)

static void hand_over(void *feed, const struct record_process *process, const struct record_thread *thread)
{
    outside_feed_watch(feed, &(struct thread_identity){*process, *thread});
}

static void search(struct outside_clock *clock, const struct source *source, const struct session *session)
{
    const struct recorder_plan *plan = source->plan;
    const struct build_catalog *catalog = &source->sink->builds;
    if (!clock->is_started) {
        struct guardian_plan guardian = {.settings = plan->options->settings,
                                         .thins_busy_threads = !plan->frequency_is_given};
        outside_feed_start(&clock->feed, source->sink, &guardian);
        clock->is_started = true;
    }
    for (; clock->builds_shared < catalog->builds.count; clock->builds_shared++)
        if (catalog->builds.items[clock->builds_shared]->index < SESSION_MAX_BUILDS)
            outside_feed_share_build(&clock->feed, catalog->builds.items[clock->builds_shared]);
    /* A command's orphans become the recorder's children. */
    visit_agent_threads(session, plan->joins_running ? plan->host : getpid(), hand_over, &clock->feed);
}

void outside_clock_tend(struct outside_clock *clock, const struct source *source,
                        const struct session *session, uint64_t now)
{
    if (!clock->first_search && source->sink->builds.builds.count)
        clock->next_search = clock->first_search = now + FIRST_SEARCH_DELAY;
    if (clock->first_search && now >= clock->next_search) {
        search(clock, source, session);
        uint64_t pause = FIRST_SEARCH_DELAY + now - clock->first_search;
        clock->next_search = now + (pause < LONGEST_SEARCH_PAUSE ? pause : LONGEST_SEARCH_PAUSE);
    }
    if (clock->is_started)
        outside_feed_collect(&clock->feed);
}

bool outside_clock_admits(struct outside_clock *clock, const struct record_thread *thread,
                          const struct sample_facts *facts)
{
    if (clock->is_started && outside_feed_covers(&clock->feed, thread->tid, facts->time))
        return false;
    /* A new thread takes the place of the one with the least. */
    struct ticked_thread *entry = clock->ticked;
    for (size_t i = 0; i < COUNT_OF(clock->ticked) && entry->identity.tid != thread->tid; i++)
        if (clock->ticked[i].identity.tid == thread->tid || clock->ticked[i].weight < entry->weight)
            entry = &clock->ticked[i];
    entry->weight = (entry->identity.tid == thread->tid ? entry->weight : 0) + facts->weight;
    entry->identity = *thread;
    return true;
}

bool outside_clock_warn(const struct outside_clock *clock, uint32_t frequency, notice_visitor *visit,
                        void *context)
{
    bool is_any = false;
    for (const struct ticked_thread *entry = clock->ticked; entry < clock->ticked + COUNT_OF(clock->ticked);
         entry++) {
        /* With a guardian, it is normal for a thread's first moments. */
        if (entry->weight <= (clock->feed.has_sampled ? frequency / 2 : frequency / 10))
            continue;
        is_any = true;
        char *text =
            format_text("thread %s (%u) is sampled at the scheduler's tick: if it works at a fixed rate, "
                        "as in a game's frames, do not trust its shares",
                        entry->identity.name, entry->identity.tid);
        visit(context, CAPTURE_WARNING, text);
        free(text);
    }
    return is_any;
}
