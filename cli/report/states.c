/* Weight by VM state, with the collector's phases, and the Lua functions behind each state. */
#include "cli/profile/functions.h"
#include "cli/report/view.h"

#include <stdlib.h>

enum {
    DEFAULT_FUNCTIONS = 15
};

static const char *const meanings[VM_STATE_COUNT] = {
    [VM_STATE_TRACE] = "Compiled Lua code",
    [VM_STATE_INTERPRETER] = "Interpreted Lua code",
    [VM_STATE_BUILTIN] = "Library functions such as string.gsub",
    [VM_STATE_C] = "C functions and FFI calls",
    [VM_STATE_GC] = "The garbage collector",
    [VM_STATE_EXIT] = "Leaving a trace for the interpreter",
    [VM_STATE_RECORD] = "JIT compiler: recording a trace",
    [VM_STATE_OPTIMIZE] = "JIT compiler: optimizing",
    [VM_STATE_ASSEMBLE] = "JIT compiler: making machine code",
    [VM_STATE_HOST] = "No Lua is running on the thread",
};

static const struct {
    const char *name, *meaning;
} phases[GC_PHASE_COUNT] = {
    [GC_PHASE_UNKNOWN] = {"unknown", "The phase could not be read"},
    [GC_PHASE_PAUSE] = {"pause", "Starting a cycle"},
    [GC_PHASE_PROPAGATE] = {"propagate", "Marking what is live"},
    [GC_PHASE_ATOMIC] = {"atomic", "Finishing the marking in one step"},
    [GC_PHASE_SWEEP_STRINGS] = {"sweep_strings", "Freeing dead strings"},
    [GC_PHASE_SWEEP] = {"sweep", "Freeing other dead objects"},
    [GC_PHASE_FINALIZE] = {"finalize", "Calling finalizers"},
};

static json_t *phase_rows(const struct profile *profile)
{
    uint64_t weights[GC_PHASE_COUNT] = {0};
    for (size_t i = 0; i < profile->stacks.count; i++) {
        if (profile->stacks.items[i].state == VM_STATE_GC)
            weights[profile->stacks.items[i].gc_phase] += profile->stacks.items[i].weight;
    }
    json_t *rows = json_array();
    for (enum gc_phase phase = 0; phase < GC_PHASE_COUNT; phase++) {
        if (weights[phase])
            json_array_append_new(rows,
                                  json_pack("{s:s, s:s, s:o}", "phase", phases[phase].name, "meaning",
                                            phases[phase].meaning, "samples", json_count(weights[phase])));
    }
    sort_rows(rows, "samples", NULL);
    return rows;
}

/* By the innermost Lua function, which is charged with the builtins, C code and GC steps under it. */
static json_t *function_rows(const struct profile *profile, const uint32_t *lua_frames, enum vm_state state)
{
    uint64_t *weights = allocate(profile->frames.count, sizeof *weights);
    for (size_t i = 0; i < profile->stacks.count; i++) {
        if (profile->stacks.items[i].state == state)
            weights[lua_frames[profile->stacks.items[i].node]] += profile->stacks.items[i].weight;
    }
    json_t *rows = json_array();
    for (size_t frame = 1; frame < profile->frames.count; frame++) {
        if (weights[frame])
            json_array_append_new(rows, json_pack("{s:s, s:o}", "name", profile->frames.items[frame].label,
                                                  "samples", json_count(weights[frame])));
    }
    sort_rows(rows, "samples", NULL);
    free(weights);
    return rows;
}

static json_t *compute(const struct report *report)
{
    const struct profile *profile = report->profile;
    uint32_t *lua_frames = find_lua_frames(profile);
    json_t *rows = json_array();
    for (enum vm_state state = 0; state < VM_STATE_COUNT; state++) {
        if (!profile->totals.states[state])
            continue;
        json_t *row = json_pack("{s:s, s:s, s:o}", "state", vm_state_name(state), "meaning", meanings[state],
                                "samples", json_count(profile->totals.states[state]));
        if (state == VM_STATE_GC)
            json_object_set_new(row, "phases", phase_rows(profile));
        json_object_set_new(row, "functions", function_rows(profile, lua_frames, state));
        json_array_append_new(rows, row);
    }
    sort_rows(rows, "samples", NULL);
    free(lua_frames);
    return rows;
}

/* Turns states with their functions into functions with their states. */
static json_t *by_function(const json_t *states)
{
    json_t *by_name = json_object();
    json_t *rows = json_array();
    size_t i, k;
    json_t *state, *function;
    json_array_foreach (states, i, state) {
        json_array_foreach (json_object_get(state, "functions"), k, function) {
            const char *name = row_text(function, "name");
            json_t *row = json_object_get(by_name, name);
            if (!row) {
                row = json_pack("{s:s}", "name", name);
                json_object_set(by_name, name, row);
                json_array_append_new(rows, row);
            }
            row_set_count(row, row_text(state, "state"), row_count(function, "samples"));
            row_add_count(row, "samples", row_count(function, "samples"));
        }
    }
    json_decref(by_name);
    sort_rows(rows, "samples", NULL);
    return rows;
}

static void print_functions(struct report report, const json_t *states)
{
    json_t *rows = by_function(states);
    report.limit = report.limit ? report.limit : DEFAULT_FUNCTIONS;
    struct table table = {0};
    table_columns(&table, ">Share");
    state_group_columns(&table);
    table_columns(&table, "Innermost Lua function");
    for (size_t i = 0; i < report_row_count(&report, rows); i++) {
        const json_t *row = json_array_get(rows, i);
        share_cell(&table, &report, row_count(row, "samples"));
        state_group_cells(&table, row);
        table_text(&table, row_text(row, "name"));
    }
    fputs(json_array_size(rows) ? "\n" : "", report.screen->out);
    report_finish_table(&report, &table, rows);
    json_decref(rows);
}

static void add_row(struct table *table, const struct report *report, const json_t *row)
{
    bool is_phase = json_object_get(row, "phase");
    share_cell(table, report, row_count(row, "samples"));
    amount_cell(table, report, row_count(row, "samples"));
    table_cell(table, STYLE_PLAIN, "%s%s", is_phase ? "  " : "", row_text(row, is_phase ? "phase" : "state"));
    table_cell(table, STYLE_DIM, "%s%s", is_phase ? "  " : "", row_text(row, "meaning"));
}

static void print(const struct report *report, const json_t *rows)
{
    struct table table = {0};
    table_columns(&table, ">Share");
    table_columns(&table, amount_title(report));
    table_columns(&table, "State|Meaning");
    size_t i, k;
    json_t *row, *phase;
    json_array_foreach (rows, i, row) {
        add_row(&table, report, row);
        json_array_foreach (json_object_get(row, "phases"), k, phase)
            add_row(&table, report, phase);
    }
    table_finish(&table, report->screen);
    print_functions(*report, rows);
}

const struct report_view states_view = {compute, print};
