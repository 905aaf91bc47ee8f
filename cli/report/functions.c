/* Every function, with the states that its time was spent in. */
#include "cli/profile/functions.h"
#include "cli/report/view.h"

#include <stdlib.h>

struct cause {
    uint32_t frame, lua_frame;
    uint64_t weight;
};

/* By frame: the Lua function under which most of its self weight lies. */
static struct cause *find_main_causes(const struct profile *profile)
{
    uint32_t *lua_frames = find_lua_frames(profile);
    struct cause *largest = allocate(profile->frames.count, sizeof *largest);
    ARRAY(struct cause) causes = {0};
    struct key_table index = {0};
    for (size_t i = 0; i < profile->stacks.count; i++) {
        const struct profile_stack *stack = &profile->stacks.items[i];
        uint32_t frame = profile->nodes.items[stack->node].frame;
        uint32_t lua_frame = lua_frames[stack->node];
        if (!lua_frame || lua_frame == frame)
            continue;
        struct cause *cause = KEYED_ITEM(&index, causes, key_of_pair(frame, lua_frame));
        *cause = (struct cause){frame, lua_frame, cause->weight + stack->weight};
        if (cause->weight > largest[frame].weight)
            largest[frame] = *cause;
    }
    key_table_deinit(&index);
    free(causes.items);
    free(lua_frames);
    return largest;
}

static json_t *function_row(const struct profile *profile, uint32_t frame,
                            const struct function_weights *weights, const struct cause *cause)
{
    json_t *row = frame_row(profile, frame);
    row_set_count(row, "self", weights->self);
    row_set_count(row, "total", weights->total);
    json_object_set_new(row, "self_states", states_json(weights->self_states));
    json_object_set_new(row, "total_states", states_json(weights->total_states));
    if (profile->mode == CAPTURE_MODE_WALL) {
        row_set_count(row, "self_off_cpu", weights->self_off_cpu);
        row_set_count(row, "total_off_cpu", weights->total_off_cpu);
    }
    if (cause->weight)
        json_object_set_new(row, "mostly_under",
                            json_pack("{s:s, s:o}", "name", profile->frames.items[cause->lua_frame].label,
                                      "samples", json_count(cause->weight)));
    return row;
}

static json_t *compute(const struct report *report)
{
    const struct profile *profile = report->profile;
    struct function_weights *functions = weigh_functions(profile);
    struct cause *causes = find_main_causes(profile);
    json_t *rows = json_array();
    for (uint32_t frame = 1; frame < profile->frames.count; frame++) {
        if (functions[frame].total)
            json_array_append_new(rows, function_row(profile, frame, &functions[frame], &causes[frame]));
    }
    sort_rows(rows, report->sort_by_total ? "total" : "self", report->sort_by_total ? "self" : "total");
    free(causes);
    free(functions);
    return rows;
}

static void print(const struct report *report, const json_t *rows)
{
    bool waits = report->profile->mode == CAPTURE_MODE_WALL;
    struct table table = {0};
    table_columns(&table, ">Self|>Total|>Waiting");
    state_group_columns(&table);
    table_columns(&table, "Function");
    for (size_t i = 0; i < report_row_count(report, rows); i++) {
        const json_t *row = json_array_get(rows, i);
        share_cell(&table, report, row_count(row, "self"));
        share_cell(&table, report, row_count(row, "total"));
        table_text(&table, waits
                               ? format_percent(row_count(row, "total_off_cpu"), row_count(row, "total")).text
                               : "");
        state_group_cells(&table, json_object_get(row, "total_states"));
        table_text(&table, row_text(row, "name"));
    }
    screen_paragraph(report->screen, STYLE_DIM, 0,
                     "The columns of states show how each function's Total was spent.");
    report_finish_table(report, &table, rows);
}

const struct report_view functions_view = {compute, print};
