/* A server's master, or a worker with no requests, waits for the whole recording and runs no Lua. In wall
 * mode it would be at the top of every table. */
#include <inttypes.h>

#include "cli/profile/builder.h"
#include "cli/terminal/message.h"

struct process_use {
    uint64_t running, waiting;
    bool has_run_lua;
};

struct census {
    const struct catalog *catalog;
    struct process_use *uses;
};

static void count_sample(void *context, const void *record)
{
    const struct census *census = context;
    const struct capture_sample *sample = record;
    struct process_use *use = &census->uses[census->catalog->threads.items[sample->thread].process];
    *(sample->flags & CAPTURE_SAMPLE_OFF_CPU ? &use->waiting : &use->running) += sample->weight;
    use->has_run_lua |= sample->vm != 0;
}

static bool is_bystander(const struct process_use *use)
{
    return !use->has_run_lua && use->running < use->waiting / 20;
}

void leave_out_bystanders(struct profile *profile)
{
    const struct catalog *catalog = &profile->catalog;
    struct census census = {catalog, allocate(catalog->processes.count, sizeof *census.uses)};
    for (size_t i = 0; i < profile->files.count; i++)
        capture_file_visit(&profile->files.items[i], CAPTURE_SAMPLE,
                           &(uint64_t){profile->builder->first_position}, count_sample, &census);
    bool has_any_run_lua = false;
    for (size_t id = 0; id < catalog->processes.count; id++)
        has_any_run_lua |= census.uses[id].has_run_lua;
    size_t count = 0;
    uint32_t pid = 0;
    for (size_t id = catalog->processes.count; has_any_run_lua && id-- > 0;) {
        count += is_bystander(&census.uses[id]);
        pid = is_bystander(&census.uses[id]) ? catalog->processes.items[id].pid : pid;
    }
    /* Waiting coroutines have no thread of their own, and stay. */
    for (size_t id = 0; count && id < catalog->threads.count; id++)
        if (catalog->threads.items[id].tid && is_bystander(&census.uses[catalog->threads.items[id].process]))
            profile->builder->thread_passes.items[id] = false;
    if (count && !profile->selection.quiet)
        print_message(
            "%zu process%s that only waited and ran no Lua %s left out: see --threads, or --pid %" PRIu32,
            count, count == 1 ? "" : "es", count == 1 ? "is" : "are", pid);
    free(census.uses);
}
