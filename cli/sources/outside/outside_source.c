#include "cli/sources/outside/outside_source.h"

#include <errno.h>

#include "cli/sources/outside/feed.h"

struct outside_source {
    struct source source;
    struct outside_feed feed;
};

static struct outside_feed *feed_of(const struct source *source)
{
    return &((struct outside_source *)source)->feed;
}

static bool open_source(struct source *source, struct option_error *error)
{
    const struct recorder_plan *plan = source->plan;
    struct guardian_plan guardian = {.settings = plan->options->settings,
                                     .layout_file = plan->options->layout[0] ? plan->options->layout : NULL,
                                     .root = plan->joins_running ? plan->host : getpid(),
                                     .only_descendants = !plan->joins_running};
    source->has_seen_lua = source->has_processes = true;
    return outside_feed_start(feed_of(source), source->sink, &guardian) ||
           option_error_set(error, "cannot start a process to take samples: %s; check 'ulimit -u'",
                            strerror(errno));
}

static bool collect(struct source *source, uint64_t now)
{
    (void)now;
    source->has_processes = outside_feed_collect(feed_of(source));
    sink_end_batch(source->sink);
    return source->has_processes;
}

static void await_news(struct source *source, uint64_t nanoseconds)
{
    outside_feed_sleep(feed_of(source), nanoseconds);
}

static void finish(struct source *source)
{
    outside_feed_finish(feed_of(source));
    sink_end_batch(source->sink);
}

static void close_source(struct source *source, const char *failure)
{
    (void)failure;
    outside_feed_close(feed_of(source));
}

static void destroy(struct source *source)
{
    outside_feed_deinit(feed_of(source));
    free(source);
}

static void define_owners(struct source *source)
{
    outside_feed_define_owners(feed_of(source));
}

static void describe(const struct source *source, struct capture_header *header)
{
    (void)source;
    header->sampler = "outside";
    header->timer = "ptrace";
}

static void each_notice(const struct source *source, notice_visitor *visit, void *context)
{
    const struct outside_feed *feed = feed_of(source);
    for (size_t i = 0; i < feed->problems.count; i++)
        visit(context, CAPTURE_WARNING, feed->problems.items[i]);
    for (size_t i = 0; i < feed->refusals.count; i++) {
        char *text = format_text("samples may be missing, because %s", feed->refusals.items[i]);
        visit(context, CAPTURE_WARNING, text);
        free(text);
    }
    if (feed->has_short_threads)
        visit(context, CAPTURE_WARNING,
              "[missed: thread not sampled] is the CPU time of threads that ended too soon to be sampled "
              "from outside: "
              "to see it, start the program with the agent, as in 'ljprof record -- COMMAND'");
    if (feed->channel.is_closed && !feed->has_finished)
        visit(
            context, CAPTURE_WARNING,
            "the recording ended early, because lj-guardian, the process that takes the samples, was killed "
            "or crashed: see the kernel's log");
}

static char *explain_emptiness(const struct source *source)
{
    const struct outside_feed *feed = feed_of(source);
    if (feed->refusals.count)
        return copy_text(feed->refusals.items[0]);
    if (!feed->has_build)
        return copy_text("no LuaJIT was found in the process or its descendants, or they ended within "
                         "milliseconds: check that this is the process that runs Lua");
    return copy_text("the run was too short, or the program only waited: record for longer, raise -F, or see "
                     "the waiting with --mode wall");
}

struct source *outside_source_create(void)
{
    static const struct source_kind kind = {.open = open_source,
                                            .collect = collect,
                                            .sleep = await_news,
                                            .finish = finish,
                                            .close = close_source,
                                            .destroy = destroy,
                                            .define_owners = define_owners,
                                            .describe = describe,
                                            .each_notice = each_notice,
                                            .explain_emptiness = explain_emptiness};
    struct source *source = allocate(1, sizeof(struct outside_source));
    source->kind = &kind;
    return source;
}
