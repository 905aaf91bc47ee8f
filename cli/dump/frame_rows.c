#include "cli/dump/frame_rows.h"

#include "cli/profile/waits.h"
#include "cli/report/rows.h"

struct row_maker {
    struct dump *dump;
    const struct profile *profile;
    struct key_table groups; /* the stack that first had a node, in a VM */
};

static json_t *frame_rows(const struct profile *profile, uint32_t node, const struct dumped_stack *stack)
{
    const json_t *locals = stack->locals;
    json_t *frames = json_array(), *trace_function = NULL;
    size_t interpreted = 0;
    for (; node; node = profile->nodes.items[node].parent) {
        const struct profile_node *place = &profile->nodes.items[node];
        const struct profile_frame *frame = &profile->frames.items[place->frame];
        json_t *row = frame_row(profile, place->frame);
        json_object_set_new(row, "function", json_string(frame->name));
        json_array_append_new(frames, row);
        if (frame->kind != CAPTURE_FUNCTION_LUA)
            continue;
        json_object_set_new(row, "line", place->line ? json_count(place->line) : json_null());
        json_object_set_new(row, "compiled", json_boolean(place->compiled));
        if (place->compiled)
            trace_function = frame->line == stack->trace_function_line ? row : NULL;
        /* Each Lua frame that is not compiled was a FRAME_LUA. */
        json_t *variables = place->compiled ? NULL : json_array_get(locals, interpreted++);
        if (locals)
            json_object_set(row, "locals", variables ? variables : json_null());
    }
    if (trace_function && json_array_size(stack->trace_arguments))
        json_object_set(trace_function, "locals", stack->trace_arguments);
    /* If a frame could not be named, the others' variables might be one frame off. */
    for (size_t i = 0; interpreted != json_array_size(locals) && i < json_array_size(frames); i++)
        json_object_del(json_array_get(frames, i), "locals");
    return frames;
}

static const char *group_name(const struct profile *profile, capture_id stack)
{
    const struct catalog *catalog = &profile->catalog;
    capture_id location = catalog->stacks.items[waiting_function_of(catalog, stack)].location;
    return profile->frames.items[profile_frame_of(profile, catalog->locations.items[location].function)].name;
}

static void add_stack(void *context, const struct profile_sample *sample)
{
    struct row_maker *maker = context;
    const struct profile *profile = maker->profile;
    const struct capture_sample *record = sample->record;
    size_t index = (sample->time + 500) / 1000;
    if (index >= maker->dump->stacks.count)
        return;
    const struct dumped_stack *stack = &maker->dump->stacks.items[index];
    uint32_t *first = stack->tid ? NULL : key_table_at(&maker->groups, key_of_pair(sample->node, record->vm));
    if (first && *first) {
        row_add_count(maker->dump->stacks.items[*first - 1].row, "count", row_count(stack->row, "count"));
        return;
    }
    json_t *frames = frame_rows(profile, sample->node, stack);
    if (first) {
        *first = (uint32_t)index + 1;
        json_object_set_new(stack->row, "name", json_string(group_name(profile, record->stack)));
    } else {
        json_object_set_new(stack->row, "state", json_string(vm_state_name(record->state)));
        json_object_set_new(stack->row, "trace",
                            record->trace ? json_count(profile->catalog.traces.items[record->trace].number)
                                          : json_null());
    }
    json_object_set_new(stack->row, "frames", frames);
    json_array_append(stack->list, stack->row);
}

void add_frame_rows(struct dump *dump, struct profile *profile)
{
    struct row_maker maker = {.dump = dump, .profile = profile};
    profile_each_sample(profile, add_stack, &maker);
    key_table_deinit(&maker.groups);
    const struct selection *selection = &profile->selection;
    bool is_filtered = selection->threads.count || selection->focus.count || selection->ignore.count;
    for (size_t i = json_array_size(dump->processes); i--;) {
        const json_t *process = json_array_get(dump->processes, i);
        json_t *groups = json_object_get(process, "coroutines");
        if (groups)
            sort_rows(groups, "count", NULL);
        if (is_filtered && !json_array_size(groups) && !json_array_size(json_object_get(process, "threads")))
            json_array_remove(dump->processes, i);
    }
    if (!json_array_size(dump->processes))
        dump_warn(dump, "the filters leave no stack: try without them");
}
