/* Weight by Lua file, directory or package. */
#include "cli/options/choices.h"
#include "cli/profile/places.h"
#include "cli/report/view.h"

struct state_weights {
    uint64_t of[VM_STATE_COUNT];
};

static enum grouping grouping_of(const struct report *report)
{
    return (enum grouping)choice_index(GROUPING_CHOICES, report->value, strlen(report->value));
}

/* By place, with the directories below it. */
static struct state_weights *weigh_states(const struct places *places)
{
    const struct profile *profile = places->profile;
    struct state_weights *states = allocate(places->list.count, sizeof *states);
    for (size_t i = 0; i < profile->stacks.count; i++) {
        const struct profile_stack *stack = &profile->stacks.items[i];
        uint32_t place = places->charged[stack->node];
        do
            states[place].of[stack->state] += stack->weight;
        while ((place = places->list.items[place].parent));
    }
    return states;
}

static json_t *place_rows(const struct report *report, const struct places *places,
                          const struct place_weights *weights)
{
    bool *is_redundant = find_redundant_places(places, weights);
    struct state_weights *states = weigh_states(places);
    json_t *rows = json_array();
    for (size_t i = 0; i < places->list.count; i++) {
        if (!weights[i].total || is_redundant[i])
            continue;
        json_t *row = json_pack("{s:s?, s:o, s:o, s:o}", report->value, places->list.items[i].name, "self",
                                json_count(weights[i].self), "total", json_count(weights[i].total), "states",
                                states_json(states[i].of));
        if (grouping_of(report) == GROUP_BY_DIRECTORY)
            row_set_count(row, "subtree", weights[i].subtree);
        json_array_append_new(rows, row);
    }
    free(states);
    free(is_redundant);
    return rows;
}

static json_t *compute(const struct report *report)
{
    const struct profile *profile = report->profile;
    struct places places;
    places_init(&places, profile, grouping_of(report));
    struct place_weights *weights = weigh_all_places(&places);
    json_t *rows = place_rows(report, &places, weights);
    const char *own = grouping_of(report) == GROUP_BY_DIRECTORY ? "subtree" : "self";
    sort_rows(rows, report->sort_by_total ? "total" : own, report->sort_by_total ? own : "total");
    free(weights);
    places_deinit(&places);
    return rows;
}

static void print(const struct report *report, const json_t *rows)
{
    static const char *const titles[] = {[GROUP_BY_FILE] = "File",
                                         [GROUP_BY_DIRECTORY] = "Directory, with those below it",
                                         [GROUP_BY_PACKAGE] = "Package"};
    bool by_directory = grouping_of(report) == GROUP_BY_DIRECTORY;
    struct table table = {0};
    table_columns(&table, ">Self");
    table_columns(&table, amount_title(report));
    table_columns(&table, ">Total|Ran as");
    table_columns(&table, titles[grouping_of(report)]);
    for (size_t i = 0; i < report_row_count(report, rows); i++) {
        const json_t *row = json_array_get(rows, i);
        const json_t *path = json_object_get(row, report->value);
        uint64_t own = row_count(row, by_directory ? "subtree" : "self");
        share_cell(&table, report, own);
        amount_cell(&table, report, own);
        share_cell(&table, report, row_count(row, "total"));
        main_state_cell(&table, json_object_get(row, "states"));
        table_text(&table, json_is_string(path) ? json_string_value(path) : "[no Lua]");
    }
    report_finish_table(report, &table, rows);
}

const struct report_view files_view = {compute, print};
