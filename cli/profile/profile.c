#include "cli/profile/profile.h"

#include "cli/message.h"
#include "cli/profile/builder.h"
#include "cli/terminal/progress.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    DEFAULT_FREQUENCY = 999
};

/* More than any real sample weighs, and little enough that sums do not wrap. */
static const uint64_t MAX_WEIGHT = UINT64_C(1) << 40;

struct sample_pass {
    struct profile *profile;
    profile_visitor *visit;
    void *context;
    uint32_t file_frequency;
    uint64_t remainder; /* what reweighting has yet to hand out, in parts of the file's period */
    bool is_first;
};

const char *capture_mode_name(enum capture_mode mode)
{
    static const char *const names[CAPTURE_MODE_COUNT] = {"cpu", "wall", "alloc"};
    return names[mode];
}

static uint32_t frequency_of(const struct capture_file *file)
{
    const uint32_t most = 1000000;
    uint32_t frequency = file->session.frequency_hz;
    return frequency && frequency <= most ? frequency : DEFAULT_FREQUENCY;
}

static uint64_t reweigh(struct sample_pass *pass, uint64_t weight)
{
    const struct profile *profile = pass->profile;
    if (weight > MAX_WEIGHT)
        weight = MAX_WEIGHT;
    if (profile->mode == CAPTURE_MODE_ALLOC || pass->file_frequency == profile->frequency_hz)
        return weight;
    uint64_t parts = weight * profile->frequency_hz + pass->remainder;
    pass->remainder = parts % pass->file_frequency;
    return parts / pass->file_frequency;
}

static void visit_record(void *context, const void *record)
{
    struct sample_pass *pass = context;
    struct profile *profile = pass->profile;
    struct profile_sample sample = {.record = record};
    sample.weight = reweigh(pass, sample.record->weight);
    sample.time = sample.record->time > profile->start_time ? sample.record->time - profile->start_time : 0;
    bool live = sample.record->flags & CAPTURE_SAMPLE_LIVE;
    if (pass->is_first && !live) {
        profile->totals.unfiltered_weight += sample.weight;
        if (sample.time > profile->duration)
            profile->duration = sample.time;
    }
    if (!sample.weight || !filter_passes(profile, sample.record, sample.time))
        return;
    sample.node = path_of_sample(profile, sample.record);
    if (!sample.node)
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
        pass.file_frequency = frequency_of(file);
        pass.remainder = pass.file_frequency / 2;
        capture_file_visit(file, CAPTURE_SAMPLE, &(uint64_t){0}, visit_record, &pass);
    }
    progress_end();
}

void profile_each_sample(struct profile *profile, profile_visitor *visit, void *context)
{
    run_pass((struct sample_pass){.profile = profile, .visit = visit, .context = context});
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
    if (profile->builder->stack_facts.items[record->stack].matches & MATCH_UNKNOWN)
        totals->incomplete += sample->weight;

    uint64_t key = key_of_pair(sample->node, record->state | record->gc_phase << 8 | (uint32_t)off_cpu << 16);
    struct profile_stack *stack = KEYED_ITEM(&profile->builder->stacks, profile->stacks, key);
    *stack = (struct profile_stack){sample->node, (uint8_t)record->state, (uint8_t)record->gc_phase, off_cpu,
                                    stack->weight + sample->weight};
}

/* A capture that was cut off before its session has no say. */
static int merge_sessions(struct profile *profile)
{
    const struct capture_file *first = NULL;
    for (size_t i = 0; i < profile->files.count; i++) {
        const struct capture_file *file = &profile->files.items[i];
        if (!file->has_session)
            continue;
        if (first && file->session.mode != profile->mode) {
            print_error("%s is a %s profile and %s a %s profile, which do not add up: read each on its own",
                        first->path, capture_mode_name(profile->mode), file->path,
                        capture_mode_name(file->session.mode));
            return EXIT_FAILED;
        }
        if (!first || file->start_time < profile->start_time)
            profile->start_time = file->start_time;
        if (frequency_of(file) > profile->frequency_hz)
            profile->frequency_hz = frequency_of(file);
        profile->mode = file->session.mode;
        first = file;
    }
    if (!first)
        profile->frequency_hz = DEFAULT_FREQUENCY;
    return EXIT_DONE;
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
        if (file->end_time > profile->start_time + profile->duration)
            profile->duration = file->end_time - profile->start_time;
    }
}

static int check_selection(const struct profile *profile)
{
    const struct selection *selection = &profile->selection;
    const char *mode = capture_mode_name(profile->mode);
    if (selection->live && profile->mode != CAPTURE_MODE_ALLOC)
        print_error("--live needs allocations, and this is a %s profile: record with --mode alloc", mode);
    else if (selection->off_cpu && profile->mode != CAPTURE_MODE_WALL)
        print_error("--off-cpu needs waiting time, and this is a %s profile: record with --mode wall", mode);
    else if (selection->only_slow && !profile->builder->has_timed_zones)
        print_error("--slower-than needs the start and end of zones, and this capture has none: push zones "
                    "in the program, and record with --zone-times");
    else
        return EXIT_DONE;
    return EXIT_FAILED;
}

static int build(struct profile *profile)
{
    if (merge_sessions(profile) != EXIT_DONE)
        return EXIT_FAILED;
    merge_counters(profile);
    frames_prepare(profile);
    paths_prepare(profile);
    filter_prepare(profile);
    if (check_selection(profile) != EXIT_DONE)
        return EXIT_FAILED;
    run_pass((struct sample_pass){
        .profile = profile, .visit = count_sample, .context = profile, .is_first = true});
    if (!profile->selection.quiet)
        print_profile_warnings(profile);
    return EXIT_DONE;
}

static void profile_init(struct profile *profile, struct selection *selection)
{
    *profile = (struct profile){.selection = *selection, .builder = allocate(1, sizeof *profile->builder)};
    *selection = (struct selection){0};
    catalog_init(&profile->catalog);
}

/* Reads `descriptor`, or `path` if that is negative. */
static bool add_file(struct profile *profile, const char *path, int descriptor)
{
    struct capture_file *file = ARRAY_PUSH(profile->files);
    bool opened =
        descriptor < 0 ? capture_file_open(file, path) : capture_file_open_descriptor(file, path, descriptor);
    if (opened && capture_file_load(file, &profile->catalog))
        return true;
    print_error("%s", file->error);
    return false;
}

int profile_load(struct profile *profile, struct selection *selection, char *const *paths, size_t path_count)
{
    profile_init(profile, selection);
    if (!path_count && !add_file(profile, "ljprof.data", -1))
        return EXIT_FAILED;
    for (size_t i = 0; i < path_count; i++) {
        bool is_input = strcmp(paths[i], "-") == 0;
        if (!add_file(profile, is_input ? "standard input" : paths[i], is_input ? STDIN_FILENO : -1))
            return EXIT_FAILED;
    }
    return build(profile);
}

int profile_load_descriptor(struct profile *profile, struct selection *selection, int descriptor)
{
    profile_init(profile, selection);
    profile->selection.quiet = true;
    return add_file(profile, "the recording", descriptor) ? build(profile) : EXIT_FAILED;
}

int profile_load_arguments(struct profile *profile, const struct arguments *arguments, unsigned flags)
{
    struct selection selection;
    *profile = (struct profile){0};
    int status = selection_init(&selection, arguments, flags);
    return status ? status : profile_load(profile, &selection, arguments->operands, arguments->operand_count);
}

static void builder_free(struct profile_builder *builder)
{
    struct key_table *tables[] = {&builder->frames_by_label, &builder->added_frames, &builder->variants,
                                  &builder->thread_names,    &builder->children,     &builder->paths,
                                  &builder->slow_instances,  &builder->stacks};
    void *arrays[] = {builder->function_frames.items, builder->frame_matches.items,
                      builder->plain_paths.items,     builder->stack_facts.items,
                      builder->node_matches.items,    builder->pending.items,
                      builder->thread_passes.items,   builder->zone_passes.items};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        key_table_deinit(tables[i]);
    for (size_t i = 0; i < COUNT_OF(arrays); i++)
        free(arrays[i]);
    free(builder);
}

void profile_deinit(struct profile *profile)
{
    if (profile->builder)
        builder_free(profile->builder);
    for (size_t i = 0; i < profile->frames.count; i++) {
        free(profile->frames.items[i].label);
        free(profile->frames.items[i].name);
    }
    for (size_t i = 0; i < profile->files.count; i++)
        capture_file_close(&profile->files.items[i]);
    free(profile->frames.items);
    for (size_t i = 0; i < profile->warnings.count; i++)
        free(profile->warnings.items[i]);
    free(profile->warnings.items);
    free(profile->nodes.items);
    free(profile->stacks.items);
    free(profile->files.items);
    catalog_deinit(&profile->catalog);
    selection_deinit(&profile->selection);
    *profile = (struct profile){0};
}
