/* Reweights, filters and counts the samples. */
#include "cli/profile/builder.h"
#include "cli/terminal/progress.h"

/* More than any real sample weighs, and little enough that sums do not wrap. */
static const uint64_t MAX_WEIGHT = UINT64_C(1) << 40;

struct sample_pass {
    struct profile *profile;
    profile_visitor *visit;
    void *context;
    uint32_t file, file_frequency;
    uint64_t remainder; /* what reweighting has yet to hand out, in parts of the file's period */
    bool is_first, takes_whole_threads;
};

static uint64_t reweigh(struct sample_pass *pass, uint64_t weight)
{
    const struct profile *profile = pass->profile;
    if (weight > MAX_WEIGHT)
        weight = MAX_WEIGHT;
    if (mode_is_in_bytes(profile->mode) || pass->file_frequency == profile->frequency_hz)
        return weight;
    uint64_t parts = weight * profile->frequency_hz + pass->remainder;
    pass->remainder = parts % pass->file_frequency;
    return parts / pass->file_frequency;
}

static void visit_record(void *context, const void *record)
{
    struct sample_pass *pass = context;
    struct profile *profile = pass->profile;
    struct profile_sample sample = {.record = record, .file = pass->file};
    sample.weight = reweigh(pass, sample.record->weight);
    sample.time = sample.record->time > profile->start_time ? sample.record->time - profile->start_time : 0;
    bool live = sample.record->flags & CAPTURE_SAMPLE_LIVE;
    if (pass->is_first && !live) {
        profile->totals.unfiltered_weight += sample.weight;
        if (sample.time > profile->duration)
            profile->duration = sample.time;
    }
    bool takes_all =
        pass->takes_whole_threads && profile->builder->thread_passes.items[sample.record->thread];
    sample.is_selected = filter_passes(profile, sample.record, sample.time);
    if (!sample.weight || !(sample.is_selected || takes_all))
        return;
    sample.node = path_of_sample(profile, sample.record);
    sample.is_selected = sample.is_selected && path_passes(profile, sample.record, sample.node);
    if (!sample.is_selected && !takes_all)
        return;
    if (pass->is_first && live)
        profile->totals.live += sample.weight;
    sample.lua_location = profile->builder->stack_facts.items[sample.record->stack].lua_location;
    if (live == profile->selection.live)
        pass->visit(pass->context, &sample);
}

static void run_pass(struct sample_pass pass)
{
    for (size_t i = 0; i < pass.profile->files.count; i++) {
        struct capture_file *file = &pass.profile->files.items[i];
        pass.file = (uint32_t)i;
        pass.file_frequency = frequency_of(file);
        pass.remainder = pass.file_frequency / 2;
        capture_file_visit(file, CAPTURE_SAMPLE, &(uint64_t){pass.profile->builder->first_position},
                           visit_record, &pass);
    }
    progress_end();
}

void profile_each_sample(struct profile *profile, profile_visitor *visit, void *context)
{
    run_pass((struct sample_pass){.profile = profile, .visit = visit, .context = context});
}

void profile_each_thread_sample(struct profile *profile, profile_visitor *visit, void *context)
{
    run_pass((struct sample_pass){
        .profile = profile, .visit = visit, .context = context, .takes_whole_threads = true});
}

static uint64_t key_of_stack(const struct profile_stack *stack)
{
    return key_of_pair(stack->node,
                       stack->state | (uint32_t)stack->gc_phase << 8 | (stack->off_cpu ? 1U << 16 : 0));
}

static void count_sample(void *context, const struct profile_sample *sample)
{
    struct profile *profile = context;
    const struct capture_sample *record = sample->record;
    struct profile_totals *totals = &profile->totals;
    bool off_cpu = record->flags & CAPTURE_SAMPLE_OFF_CPU;
    totals->weight += sample->weight;
    totals->states[record->state] += sample->weight;
    totals->independent_samples += !(record->flags & CAPTURE_SAMPLE_DERIVED);
    totals->off_cpu += off_cpu ? sample->weight : 0;
    totals->coroutines += record->flags & CAPTURE_SAMPLE_COROUTINE ? sample->weight : 0;
    struct stack_facts *facts = &profile->builder->stack_facts.items[record->stack];
    totals->incomplete += facts->matches & MATCH_UNKNOWN ? sample->weight : 0;

    struct profile_stack wanted = {sample->node, (uint8_t)record->state, (uint8_t)record->gc_phase, off_cpu,
                                   0};
    if (!profile->stacks.count ||
        key_of_stack(&profile->stacks.items[facts->last_tally]) != key_of_stack(&wanted)) {
        struct profile_stack *found =
            KEYED_ITEM(&profile->builder->stacks, profile->stacks, key_of_stack(&wanted));
        wanted.weight = found->weight;
        *found = wanted;
        facts->last_tally = (uint32_t)(found - profile->stacks.items);
    }
    profile->stacks.items[facts->last_tally].weight += sample->weight;
}

static void merge_counters(struct profile *profile)
{
    struct capture_counters *sum = &profile->counters;
    for (size_t i = 0; i < profile->files.count; i++) {
        const struct capture_file *file = &profile->files.items[i];
        struct sample_pass scale = {.profile = profile, .file_frequency = frequency_of(file)};
        sum->lost += reweigh(&scale, file->counters.lost);
        sum->overruns += reweigh(&scale, file->counters.overruns);
        sum->handler_calls += file->counters.handler_calls;
        sum->handler_nanoseconds += file->counters.handler_nanoseconds;
        sum->recorder_cpu_nanoseconds += file->counters.recorder_cpu_nanoseconds;
        sum->pauses += file->counters.pauses;
        sum->pause_nanoseconds += file->counters.pause_nanoseconds;
        if (file->end_time > profile->start_time + profile->duration)
            profile->duration = file->end_time - profile->start_time;
    }
}

void count_samples(struct profile *profile)
{
    merge_counters(profile);
    run_pass((struct sample_pass){
        .profile = profile, .visit = count_sample, .context = profile, .is_first = true});
}
