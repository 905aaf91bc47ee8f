#include "cli/profile/profile.h"

#include "cli/profile/builder.h"
#include "cli/profile/late_names.h"
#include "cli/terminal/message.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    DEFAULT_FREQUENCY = 999
};

const char *capture_mode_name(enum capture_mode mode)
{
    static const char *const names[CAPTURE_MODE_COUNT] = {"cpu", "wall", "alloc", "heap"};
    return names[mode];
}

const char *profile_command(const struct profile *profile)
{
    if (*profile->header->command || profile->catalog.processes.count < 2)
        return profile->header->command;
    return profile->catalog.processes.items[1].command;
}

struct time_span profile_span(const struct profile *profile)
{
    const struct selection *selection = &profile->selection;
    uint64_t end = selection->to && selection->to < profile->duration ? selection->to : profile->duration;
    uint64_t start = selection->from < end ? selection->from : end;
    return (struct time_span){start, end - start};
}

uint32_t frequency_of(const struct capture_file *file)
{
    const uint32_t most = 1000000;
    uint32_t frequency = file->header.frequency_hz;
    return frequency && frequency <= most ? frequency : DEFAULT_FREQUENCY;
}

/* Ignore a capture that was truncated before its header record. One whose first is damaged has
 * no start time. */
static int merge_headers(struct profile *profile)
{
    const struct capture_file *first = NULL;
    for (size_t i = 0; i < profile->files.count; i++) {
        const struct capture_file *file = &profile->files.items[i];
        if (!file->has_header)
            continue;
        if (first && file->header.mode != profile->mode) {
            print_error("%s is in %s mode and %s in %s mode, which do not add up: read each on its own",
                        first->path, capture_mode_name(profile->mode), file->path,
                        capture_mode_name(file->header.mode));
            return EXIT_FAILED;
        }
        if (file->start_time && (!profile->start_time || file->start_time < profile->start_time))
            profile->start_time = file->start_time;
        if (frequency_of(file) > profile->frequency_hz)
            profile->frequency_hz = frequency_of(file);
        profile->mode = file->header.mode;
        first = first ? first : file;
    }
    profile->header = first ? &first->header : &profile->files.items[0].header;
    if (!first)
        profile->frequency_hz = DEFAULT_FREQUENCY;
    return EXIT_DONE;
}

static int check_selection(const struct profile *profile)
{
    const struct selection *selection = &profile->selection;
    const char *mode = capture_mode_name(profile->mode);
    /* A capture has no mode until its header record has been read. */
    if (!profile->catalog.headers.count)
        return EXIT_DONE;
    if (selection->live && profile->mode != CAPTURE_MODE_ALLOC)
        print_error("--live needs allocations, and this capture is in %s mode: record with --mode alloc",
                    mode);
    else if (selection->off_cpu && profile->mode != CAPTURE_MODE_WALL)
        print_error("%s needs waiting time, and this capture is in %s mode: record with --mode wall",
                    selection->blocked    ? "--blocked"
                    : selection->runnable ? "--runnable"
                                          : "--off-cpu",
                    mode);
    else if (selection->only_slow && !profile->builder->has_timed_zones &&
             profile->files.items[0].is_complete)
        print_error("--slower-than needs the start and end of zones, and this capture has none: push zones "
                    "in the program, and record with --zone-times");
    else
        return EXIT_DONE;
    return EXIT_FAILED;
}

static bool refuses_pattern(const pattern_list *patterns, const char *option)
{
    for (size_t i = 0; i < patterns->count; i++) {
        const char *text = pattern_if_too_costly(patterns->items[i]);
        if (text) {
            print_error("--%s '%s' takes too many steps to match: leave out back references, or repetitions "
                        "inside repetitions",
                        option, text);
            return true;
        }
    }
    return false;
}

static void use_debug_folders(struct profile *profile)
{
    struct selection *selection = &profile->selection;
    if (selection->debug_folders.paths.count &&
        !name_frames_late(&profile->catalog, &selection->debug_folders) && !selection->quiet &&
        !selection->needs_binaries)
        print_warning(
            "--debug-dir gave no frame a name: no file there has symbols and the build id of a module that "
            "lacks them. 'ljprof info --json' lists the modules");
}

static int build(struct profile *profile)
{
    if (merge_headers(profile) != EXIT_DONE)
        return EXIT_FAILED;

    use_debug_folders(profile);
    frames_prepare(profile);
    paths_prepare(profile);
    filter_prepare(profile);
    if (check_selection(profile) != EXIT_DONE)
        return EXIT_FAILED;
    count_samples(profile);
    if (refuses_pattern(&profile->selection.focus, "focus") ||
        refuses_pattern(&profile->selection.ignore, "ignore"))
        return EXIT_USAGE;
    if (!profile->selection.quiet)
        profile_print_warnings(profile);
    return EXIT_DONE;
}

static void profile_init(struct profile *profile, struct selection *selection)
{
    *profile = (struct profile){.selection = *selection, .builder = allocate(1, sizeof *profile->builder)};
    *selection = (struct selection){0};
    catalog_init(&profile->catalog);
    profile->catalog.skips_code = !profile->selection.keep_code;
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

/* Overlapping patterns, such as `web*.data *.data`, name a file twice. */
static bool is_repeated(struct key_table *seen, const char *path, bool is_input)
{
    struct stat status;
    if (is_input ? fstat(STDIN_FILENO, &status) : stat(path, &status))
        return false;
    return (*key_table_at(seen, KEY_OF_NUMBERS(status.st_dev, status.st_ino)))++;
}

int profile_load(struct profile *profile, struct selection *selection, char *const *paths, size_t path_count)
{
    profile_init(profile, selection);
    struct key_table seen = {0};
    bool is_read = path_count || add_file(profile, "ljprof.data", -1);
    for (size_t i = 0; is_read && i < path_count; i++) {
        bool is_input = strcmp(paths[i], "-") == 0;
        const char *name = is_input ? "standard input" : paths[i];
        if (is_repeated(&seen, paths[i], is_input))
            print_warning("%s was given already, and counts once", name);
        else if ((is_read = add_file(profile, name, is_input ? STDIN_FILENO : -1)))
            capture_file_stop_loading(&profile->files.items[profile->files.count - 1]);
    }
    key_table_deinit(&seen);
    return is_read ? build(profile) : EXIT_FAILED;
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
                      builder->stack_facts.items,     builder->node_matches.items,
                      builder->pending.items,         builder->thread_passes.items,
                      builder->zone_passes.items};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        key_table_deinit(tables[i]);
    for (size_t i = 0; i < COUNT_OF(arrays); i++)
        free(arrays[i]);
    free(builder);
}

/* Frees all that build() makes. */
static void free_built(struct profile *profile)
{
    if (profile->builder)
        builder_free(profile->builder);
    for (size_t i = 0; i < profile->frames.count; i++) {
        free(profile->frames.items[i].label);
        free(profile->frames.items[i].name);
    }
    for (size_t i = 0; i < profile->warnings.count; i++)
        free(profile->warnings.items[i]);
    free(profile->frames.items);
    free(profile->warnings.items);
    free(profile->nodes.items);
    free(profile->stacks.items);
}

int profile_read_more(struct profile *profile)
{
    struct capture_file *file = &profile->files.items[0];
    if (!file->error && capture_file_load(file, &profile->catalog))
        return EXIT_DONE;
    print_error("%s", file->error);
    return EXIT_FAILED;
}

int profile_rebuild(struct profile *profile, uint64_t position)
{
    free_built(profile);
    *profile = (struct profile){.selection = profile->selection,
                                .catalog = profile->catalog,
                                .files = profile->files,
                                .builder = allocate(1, sizeof *profile->builder)};
    profile->builder->first_position = position;
    return build(profile);
}

void profile_deinit(struct profile *profile)
{
    free_built(profile);
    for (size_t i = 0; i < profile->files.count; i++)
        capture_file_close(&profile->files.items[i]);
    free(profile->files.items);
    catalog_deinit(&profile->catalog);
    selection_deinit(&profile->selection);
    *profile = (struct profile){0};
}
