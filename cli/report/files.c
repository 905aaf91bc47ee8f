/* Weight by Lua file, or by directory. What a Lua function has C do counts for its file. */
#include "cli/profile/functions.h"
#include "cli/report/view.h"

#include <stdlib.h>
#include <string.h>

/* Number 0 holds what has no Lua frame, and is the parent of the outermost ones. */
struct place {
    char *path;
    uint32_t parent; /* the directory above, for a directory */
    uint64_t self, subtree, total;
    uint64_t states[VM_STATE_COUNT]; /* of the subtree */
    size_t last_counted;
    bool is_redundant;
};

struct place_tally {
    ARRAY(struct place) places;
    struct key_table index;
    uint32_t *frame_places;
};

static uint32_t find_place(struct place_tally *tally, const char *path, size_t length, uint32_t parent)
{
    struct place *place = KEYED_ITEM(&tally->index, tally->places, key_of_bytes(path, length, 0));
    if (!place->path)
        *place = (struct place){.path = copy_bytes(path, length), .parent = parent};
    return (uint32_t)(place - tally->places.items);
}

static uint32_t find_directory(struct place_tally *tally, const char *file)
{
    while (strncmp(file, "./", 2) == 0)
        file += 2;
    /* The name of a chunk from a string may hold any text. */
    if (*file == '[')
        return find_place(tally, "[strings]", strlen("[strings]"), 0);
    uint32_t directory = 0;
    for (const char *slash = strchr(file, '/'); slash; slash = strchr(slash + 1, '/'))
        directory = find_place(tally, file, slash == file ? 1 : (size_t)(slash - file), directory);
    return directory ? directory : find_place(tally, ".", 1, 0);
}

static void add_stack(struct place_tally *tally, const struct profile *profile, uint32_t lua_frame,
                      size_t number)
{
    const struct profile_stack *stack = &profile->stacks.items[number - 1];
    struct place *places = tally->places.items;
    uint32_t place = tally->frame_places[lua_frame];
    places[place].self += stack->weight;
    places[0].total += place ? 0 : stack->weight;
    do {
        places[place].subtree += stack->weight;
        places[place].states[stack->state] += stack->weight;
    } while ((place = places[place].parent));
    for (uint32_t node = stack->node; node; node = profile->nodes.items[node].parent) {
        place = tally->frame_places[profile->nodes.items[node].frame];
        for (; place && places[place].last_counted != number; place = places[place].parent) {
            places[place].last_counted = number;
            places[place].total += stack->weight;
        }
    }
}

static json_t *place_rows(const struct place_tally *tally, bool by_directory)
{
    struct place *places = tally->places.items;
    /* A directory that only leads to another says nothing of its own. */
    for (size_t i = 1; i < tally->places.count; i++) {
        struct place *parent = &places[places[i].parent];
        if (places[i].parent && parent->subtree == places[i].subtree && parent->total == places[i].total)
            parent->is_redundant = true;
    }
    json_t *rows = json_array();
    for (size_t i = 0; i < tally->places.count; i++) {
        if (!places[i].total || places[i].is_redundant)
            continue;
        json_t *row = json_pack("{s:s?, s:o, s:o, s:o}", by_directory ? "dir" : "file",
                                i ? places[i].path : NULL, "self", json_count(places[i].self), "total",
                                json_count(places[i].total), "states", states_json(places[i].states));
        if (by_directory)
            row_set_count(row, "subtree", places[i].subtree);
        json_array_append_new(rows, row);
    }
    return rows;
}

static bool is_by_directory(const struct report *report)
{
    return strcmp(report->value, "dir") == 0;
}

static json_t *compute(const struct report *report)
{
    const struct profile *profile = report->profile;
    bool by_directory = is_by_directory(report);
    struct place_tally tally = {.frame_places = allocate(profile->frames.count, sizeof *tally.frame_places)};
    find_place(&tally, "\n", 1, 0);
    for (size_t i = 0; i < profile->frames.count; i++) {
        const struct profile_frame *frame = &profile->frames.items[i];
        if (frame->kind == CAPTURE_FUNCTION_LUA)
            tally.frame_places[i] = by_directory ? find_directory(&tally, frame->file)
                                                 : find_place(&tally, frame->file, strlen(frame->file), 0);
    }
    uint32_t *lua_frames = find_lua_frames(profile);
    for (size_t i = 0; i < profile->stacks.count; i++)
        add_stack(&tally, profile, lua_frames[profile->stacks.items[i].node], i + 1);
    json_t *rows = place_rows(&tally, by_directory);
    const char *own = by_directory ? "subtree" : "self";
    sort_rows(rows, report->sort_by_total ? "total" : own, report->sort_by_total ? own : "total");

    for (size_t i = 0; i < tally.places.count; i++)
        free(tally.places.items[i].path);
    free(tally.places.items);
    free(tally.frame_places);
    key_table_deinit(&tally.index);
    free(lua_frames);
    return rows;
}

static void print(const struct report *report, const json_t *rows)
{
    bool by_directory = is_by_directory(report);
    struct table table = {0};
    table_columns(&table, ">Self");
    table_columns(&table, amount_title(report));
    table_columns(&table,
                  by_directory ? ">Total|Ran as|Directory, with those below it" : ">Total|Ran as|File");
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
