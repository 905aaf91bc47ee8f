#include "cli/annotate/annotation.h"
#include "cli/annotate/bytecode_text.h"
#include "cli/annotate/parts.h"

#include <stdlib.h>
#include <string.h>

struct lua_view {
    const struct catalog *catalog;
    const struct costs *costs;
    capture_id function;
    ARRAY(uint32_t) lines;
    json_t *bytecode_by_line; /* NULL unless bytecode was asked for */
};

static json_t *with_states(json_t *object, const struct cost *cost)
{
    json_object_set_new(object, "states", states_json(cost->own_states));
    return with_cost(object, cost);
}

static uint32_t word_at(struct capture_bytes bytes, size_t index)
{
    uint32_t word = 0;
    if (index < bytes.size / sizeof word)
        memcpy(&word, bytes.data + index * sizeof word, sizeof word);
    return word;
}

/* The view owns the list. */
static json_t *bytecode_of_line(const struct lua_view *view, uint32_t line)
{
    char key[16];
    snprintf(key, sizeof key, "%u", line);
    if (!json_object_get(view->bytecode_by_line, key))
        json_object_set_new(view->bytecode_by_line, key, json_array());
    return json_object_get(view->bytecode_by_line, key);
}

static bool collect_bytecode(struct lua_view *view)
{
    const struct capture_bytecode *code = NULL;
    for (size_t i = 1; i < view->catalog->bytecodes.count; i++)
        if (view->catalog->bytecodes.items[i].function == view->function)
            code = &view->catalog->bytecodes.items[i];
    view->bytecode_by_line = json_object();
    for (uint32_t position = 0; code && position < code->instructions.size / sizeof(uint32_t); position++) {
        uint32_t line = word_at(code->lines, position);
        struct cost cost = cost_of(view->costs, COST_POSITION, view->function, position);
        char *text = bytecode_text(word_at(code->instructions, position), position,
                                   view->catalog->vm_builds.items[code->build].opcode_names);
        json_t *row = json_pack("{s:I, s:s}", "position", (json_int_t)position, "text", text);
        json_array_append_new(bytecode_of_line(view, line), with_states(row, &cost));
        *ARRAY_PUSH(view->lines) = line;
        free(text);
    }
    return code != NULL;
}

static int compare_lines(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

/* Those with samples, and those of the function that the source has. Some come twice. */
static void collect_lines(struct lua_view *view, const struct source_file *source)
{
    const struct capture_function *function = &view->catalog->functions.items[view->function];
    for (size_t i = 1; i < view->catalog->locations.count; i++) {
        const struct capture_location *location = &view->catalog->locations.items[i];
        if (location->function == view->function &&
            cost_of(view->costs, COST_LINE, view->function, location->line).total)
            *ARRAY_PUSH(view->lines) = location->line;
    }
    for (uint32_t line = function->line ? function->line : 1;
         line <= function->last_line && line <= source->lines.count; line++)
        *ARRAY_PUSH(view->lines) = line;
    if (view->lines.items)
        qsort(view->lines.items, view->lines.count, sizeof *view->lines.items, compare_lines);
}

static json_t *line_rows(const struct lua_view *view, const struct source_file *source)
{
    json_t *rows = json_array();
    for (size_t i = 0; i < view->lines.count; i++) {
        uint32_t line = view->lines.items[i];
        if (i && line == view->lines.items[i - 1])
            continue;
        struct cost cost = cost_of(view->costs, COST_LINE, view->function, line);
        json_t *row =
            json_pack("{s:I, s:s?}", "line", (json_int_t)line, "text", source_file_line(source, line));
        json_array_append_new(rows, with_states(row, &cost));
        if (view->bytecode_by_line)
            json_object_set(row, "bytecode", bytecode_of_line(view, line));
    }
    return rows;
}

json_t *annotate_lua_function(const struct profile *profile, const struct costs *costs, capture_id function,
                              bool with_bytecode)
{
    struct lua_view view = {.catalog = &profile->catalog, .costs = costs, .function = function};
    const struct capture_function *record = &profile->catalog.functions.items[function];
    struct cost cost = cost_of(costs, COST_FUNCTION, function, 0);
    const char *label = profile->frames.items[profile_frame_of(profile, function)].label;
    json_t *annotation = with_states(new_annotation("lua", label, &cost), &cost);

    struct source_file source;
    source_file_init(&source, profile, record);
    add_note(annotation, source.problem);
    if (with_bytecode && !collect_bytecode(&view))
        add_note(annotation, "the capture does not hold this function's bytecode");
    collect_lines(&view, &source);
    json_object_update_new(annotation,
                           json_pack("{s:s, s:I, s:o}", "file", record->file, "line",
                                     (json_int_t)record->line, "lines", line_rows(&view, &source)));
    source_file_deinit(&source);
    json_decref(view.bytecode_by_line);
    free(view.lines.items);
    return annotation;
}
