/* Gives functions and splits their labels. */
#include "cli/profile/builder.h"

#include <stdlib.h>
#include <string.h>

static bool any_matches(const pattern_list *patterns, const char *label)
{
    for (size_t i = 0; i < patterns->count; i++) {
        if (pattern_matches(patterns->items[i], label))
            return true;
    }
    return false;
}

/* Takes ownership of the frame's label and name. */
static uint32_t add_frame(struct profile *profile, struct profile_frame frame)
{
    struct profile_builder *builder = profile->builder;
    uint32_t *index = key_table_at(&builder->frames_by_label, key_of_text(frame.label, 0));
    if (*index) {
        free(frame.label);
        free(frame.name);
        return *index;
    }
    *index = (uint32_t)profile->frames.count;
    *ARRAY_PUSH(profile->frames) = frame;
    *ARRAY_PUSH(builder->frame_matches) =
        (uint8_t)((any_matches(&profile->selection.focus, frame.label) ? MATCH_FOCUS : 0) |
                  (any_matches(&profile->selection.ignore, frame.label) ? MATCH_IGNORE : 0) |
                  (frame.kind == CAPTURE_FUNCTION_UNKNOWN ? MATCH_UNKNOWN : 0));
    return *index;
}

static uint32_t add_marker(struct profile *profile, char *label, bool is_split)
{
    return add_frame(profile, (struct profile_frame){.label = label,
                                                     .name = copy_text(label),
                                                     .file = "",
                                                     .kind = CAPTURE_FUNCTION_MARKER,
                                                     .is_split = is_split});
}

uint32_t frame_of_marker(struct profile *profile, const char *label)
{
    uint32_t known = key_table_get(&profile->builder->frames_by_label, key_of_text(label, 0));
    return known ? known : add_marker(profile, copy_text(label), false);
}

/* Distinct Lua functions stay apart: the second with a name, file and line is "name#2". */
static void label_lua_function(struct profile_builder *builder, const struct capture_function *function,
                               struct profile_frame *frame)
{
    const char *name = *function->name ? function->name : "<anonymous>";
    uint64_t key = key_of_text(name, key_of_text(function->file, function->line));
    uint32_t variant = ++*key_table_at(&builder->variants, key);
    frame->name = variant == 1 ? copy_text(name) : format_text("%s#%u", name, variant);
    frame->label = format_text("%s (%s:%u)", frame->name, function->file, function->line);
    frame->file = function->file;
    frame->line = function->line;
}

static uint32_t add_function(struct profile *profile, capture_id id)
{
    const struct capture_function *function = &profile->catalog.functions.items[id];
    struct profile_frame frame = {.kind = function->kind, .function = id};
    if (function->kind == CAPTURE_FUNCTION_LUA) {
        label_lua_function(profile->builder, function, &frame);
    } else {
        frame.name = copy_text(*function->name ? function->name : "[unknown: no name]");
        frame.label = copy_text(frame.name);
        frame.file = *function->file ? function->file : profile->catalog.modules.items[function->module].path;
    }
    return add_frame(profile, frame);
}

void frames_prepare(struct profile *profile)
{
    struct profile_builder *builder = profile->builder;
    *ARRAY_PUSH(profile->frames) = (struct profile_frame){
        .label = copy_text("all"), .name = copy_text("all"), .file = "", .kind = CAPTURE_FUNCTION_MARKER};
    *ARRAY_PUSH(builder->frame_matches) = 0;
    while (builder->function_frames.count < profile->catalog.functions.count) {
        uint32_t frame = add_function(profile, (capture_id)builder->function_frames.count);
        *ARRAY_PUSH(builder->function_frames) = frame;
    }
    for (size_t i = 1; i < profile->catalog.threads.count; i++)
        ++*key_table_at(&builder->thread_names, key_of_text(profile->catalog.threads.items[i].name, 0));
}

uint32_t profile_frame_of(const struct profile *profile, capture_id function)
{
    return profile->builder->function_frames.items[function];
}

static char *process_label(const struct capture_process *process)
{
    const char *end = process->command + strcspn(process->command, " :");
    const char *program = end;
    while (program > process->command && program[-1] != '/')
        program--;
    return format_text("[process %u%s%.*s]", process->pid, program < end ? " " : "", (int)(end - program),
                       program);
}

/* Threads that share a name are told apart by their id. */
static char *thread_label(const struct profile *profile, const struct capture_thread *thread)
{
    if (!*thread->name)
        return format_text("[thread %u]", thread->tid);
    if (key_table_get(&profile->builder->thread_names, key_of_text(thread->name, 0)) > 1)
        return format_text("[thread %s %u]", thread->name, thread->tid);
    return format_text("[thread %s]", thread->name);
}

static char *split_label(const struct profile *profile, enum split split, uint32_t thing)
{
    const struct catalog *catalog = &profile->catalog;
    switch (split) {
    case SPLIT_PROCESS:
        return process_label(&catalog->processes.items[thing]);
    case SPLIT_THREAD:
        return thread_label(profile, &catalog->threads.items[thing]);
    case SPLIT_VM:
        return format_text("[vm %u]", thing);
    case SPLIT_STATE:
        return format_text("[state %s]", vm_state_name(thing));
    case SPLIT_ZONE:
        return format_text("[zone %s]", catalog->zones.items[thing].name);
    case SPLIT_TRACE:
        return format_text("[trace #%u]", catalog->traces.items[thing].number);
    default: {
        const struct capture_location *location = &catalog->locations.items[thing];
        return format_text("[line %s:%u]", catalog->functions.items[location->function].file, location->line);
    }
    }
}

uint32_t frame_of_split(struct profile *profile, enum split split, uint32_t thing)
{
    uint32_t *frame = key_table_at(&profile->builder->added_frames, key_of_pair(split, thing));
    if (!*frame)
        *frame = add_marker(profile, split_label(profile, split, thing), true);
    return *frame;
}
