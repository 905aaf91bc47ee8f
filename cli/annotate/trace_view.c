#include "cli/annotate/annotation.h"
#include "cli/annotate/parts.h"
#include "cli/capture/format.h"

#include <stdlib.h>

enum {
    MOST_EXITS = 1 << 16 /* a snapshot's number has 16 bits */
};

struct trace_view {
    const struct profile *profile;
    const struct catalog *catalog;
    const struct costs *costs;
    capture_id id;
    const struct capture_trace *trace;
    json_t *annotation;
    struct source_set sources;
    struct key_table ranges, targets; /* ids in the catalog, by offset */
};

static void index_details(struct trace_view *view)
{
    const struct catalog *catalog = view->catalog;
    for (capture_id i = 1; i < catalog->trace_ranges.count; i++)
        if (catalog->trace_ranges.items[i].trace == view->id)
            *key_table_at(&view->ranges, KEY_OF_NUMBERS(catalog->trace_ranges.items[i].offset)) = i;
    for (capture_id i = 1; i < catalog->trace_targets.count; i++)
        if (catalog->trace_targets.items[i].trace == view->id)
            *key_table_at(&view->targets, KEY_OF_NUMBERS(catalog->trace_targets.items[i].offset)) = i;
}

static const struct source_file *source_of(struct trace_view *view, const struct capture_function *function)
{
    bool is_new = false;
    if (function->kind != CAPTURE_FUNCTION_LUA)
        return NULL;
    struct source_file *source =
        source_set_at(&view->sources, key_of_text(function->file, function->source), &is_new);
    if (is_new) {
        source_file_init(source, view->profile, function);
        add_note(view->annotation, source->problem);
    }
    return source;
}

static json_t *frames_of(struct trace_view *view, capture_id stack)
{
    const struct catalog *catalog = view->catalog;
    json_t *frames = json_array();
    for (; stack; stack = catalog->stacks.items[stack].caller) {
        const struct capture_location *location =
            &catalog->locations.items[catalog->stacks.items[stack].location];
        const struct capture_function *function = &catalog->functions.items[location->function];
        json_array_insert_new(
            frames, 0, frame_json(function->name, function->file, location->line, source_of(view, function)));
    }
    return frames;
}

static const char *target_name(const struct trace_view *view,
                               const struct disassembled_instruction *instruction)
{
    const struct capture_trace *trace = view->trace;
    capture_id target =
        key_table_get(&view->targets, KEY_OF_NUMBERS(instruction->address - trace->code_address));
    if (target)
        return view->catalog->trace_targets.items[target].name;
    return trace->loop_offset && instruction->target == trace->code_address + trace->loop_offset ? "loop"
                                                                                                 : NULL;
}

static json_t *instruction_rows(struct trace_view *view)
{
    const struct capture_trace *trace = view->trace;
    struct disassembly disassembly;
    json_t *rows = json_array();
    capture_id stack = 0;
    disassembly_init(&disassembly, trace->machine, trace->code.data, trace->code.size, trace->code_address);
    for (size_t i = 0; i < disassembly.instructions.count; i++) {
        const struct disassembled_instruction *instruction = &disassembly.instructions.items[i];
        uint64_t offset = instruction->address - trace->code_address;
        capture_id range = key_table_get(&view->ranges, KEY_OF_NUMBERS(offset));
        if (range)
            stack = view->catalog->trace_ranges.items[range].stack;
        struct cost cost = cost_of_range(view->costs, COST_TRACE_OFFSET, view->id, offset, instruction->size);
        json_array_append_new(rows, instruction_json(instruction, offset, trace->code.data,
                                                     target_name(view, instruction), frames_of(view, stack),
                                                     &cost));
    }
    disassembly_deinit(&disassembly);
    return rows;
}

static json_t *exit_rows(const struct trace_view *view)
{
    json_t *rows = json_array();
    for (uint32_t exit = 0; exit <= MOST_EXITS; exit++) {
        bool known = exit < MOST_EXITS;
        struct cost cost =
            cost_of(view->costs, COST_TRACE_EXIT, view->id, known ? exit : CAPTURE_POSITION_UNKNOWN);
        if (cost.total)
            json_array_append_new(rows,
                                  json_pack("{s:o, s:I}", "exit", known ? json_integer(exit) : json_null(),
                                            "total", (json_int_t)cost.total));
    }
    return rows;
}

static char *trace_title(const struct catalog *catalog, const struct capture_trace *trace)
{
    const struct capture_location *start = &catalog->locations.items[trace->start];
    const struct capture_function *function = &catalog->functions.items[start->function];
    char parent[32] = "";
    if (trace->parent_number && trace->parent_exit != CAPTURE_POSITION_UNKNOWN)
        snprintf(parent, sizeof parent, " (%u/%u)", trace->parent_number, trace->parent_exit);
    return format_text("trace #%u%s %s:%u in %s", trace->number, parent, function->file, start->line,
                       function->name);
}

json_t *annotate_trace(const struct profile *profile, const struct costs *costs, capture_id trace)
{
    const struct catalog *catalog = &profile->catalog;
    struct trace_view view = {.profile = profile,
                              .catalog = catalog,
                              .costs = costs,
                              .id = trace,
                              .trace = &catalog->traces.items[trace]};
    struct cost cost = cost_of(costs, COST_TRACE, trace, 0);
    char *title = trace_title(catalog, view.trace);
    const struct capture_process *process =
        &catalog->processes.items[catalog->vms.items[view.trace->vm].process];
    view.annotation = new_annotation("trace", title, &cost);
    json_object_update_new(
        view.annotation,
        json_pack("{s:I, s:I, s:o, s:o}", "trace", (json_int_t)view.trace->number, "pid",
                  (json_int_t)process->pid, "loop_offset",
                  view.trace->loop_offset ? json_integer(view.trace->loop_offset) : json_null(), "exits",
                  exit_rows(&view)));
    if (!view.trace->code.size) {
        char *note =
            format_text("the capture does not hold this trace's code, which is kept if a trace has %d "
                        "samples and fits the buffer: record for longer, or raise -F or --buffer-size",
                        CAPTURE_HOT_TRACE_SAMPLES);
        add_note(view.annotation, note);
        free(note);
    }
    index_details(&view);
    set_instructions(view.annotation, instruction_rows(&view));
    key_table_deinit(&view.ranges);
    key_table_deinit(&view.targets);
    source_set_deinit(&view.sources);
    free(title);
    return view.annotation;
}
