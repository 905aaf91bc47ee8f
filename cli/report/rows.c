#include "cli/report/rows.h"

#include <stdlib.h>

json_t *json_count(uint64_t count)
{
    return json_integer(count > INT64_MAX ? INT64_MAX : (json_int_t)count);
}

json_t *json_taken_string(char *text)
{
    json_t *string = json_string(text);
    free(text);
    return string;
}

void row_set_count(json_t *row, const char *key, uint64_t count)
{
    json_object_set_new(row, key, json_count(count));
}

void row_add_count(json_t *row, const char *key, uint64_t more)
{
    row_set_count(row, key, row_count(row, key) + more);
}

uint64_t row_count(const json_t *row, const char *key)
{
    return (uint64_t)json_integer_value(json_object_get(row, key));
}

double row_real(const json_t *row, const char *key)
{
    return json_number_value(json_object_get(row, key));
}

const char *row_text(const json_t *row, const char *key)
{
    const char *text = json_string_value(json_object_get(row, key));
    return text ? text : "";
}

bool row_flag(const json_t *row, const char *key)
{
    const json_t *value = json_object_get(row, key);
    return json_is_true(value);
}

struct ranked_row {
    uint64_t first, second;
    size_t index;
    json_t *row;
};

static int compare_ranks(const void *left_row, const void *right_row)
{
    const struct ranked_row *left = left_row;
    const struct ranked_row *right = right_row;
    if (left->first != right->first)
        return left->first > right->first ? -1 : 1;
    if (left->second != right->second)
        return left->second > right->second ? -1 : 1;
    return left->index < right->index ? -1 : 1;
}

void sort_rows(json_t *rows, const char *key, const char *second_key)
{
    size_t count = json_array_size(rows);
    struct ranked_row *ranks = allocate(count, sizeof *ranks);
    for (size_t i = 0; i < count; i++) {
        json_t *row = json_incref(json_array_get(rows, i));
        ranks[i] =
            (struct ranked_row){row_count(row, key), second_key ? row_count(row, second_key) : 0, i, row};
    }
    qsort(ranks, count, sizeof *ranks, compare_ranks);
    for (size_t i = 0; i < count; i++)
        json_array_set_new(rows, i, ranks[i].row);
    free(ranks);
}

json_t *states_json(const uint64_t weights[VM_STATE_COUNT])
{
    json_t *states = json_object();
    for (enum vm_state state = 0; state < VM_STATE_COUNT; state++) {
        if (weights[state])
            row_set_count(states, vm_state_name(state), weights[state]);
    }
    return states;
}

json_t *frame_row(const struct profile *profile, uint32_t frame)
{
    static const char *const kinds[CAPTURE_FUNCTION_KIND_COUNT] = {"unknown", "lua", "builtin", "native",
                                                                   "marker"};
    const struct profile_frame *facts = &profile->frames.items[frame];
    return json_pack("{s:s, s:s, s:s?, s:o}", "name", facts->label, "kind",
                     facts->is_split ? "split" : kinds[facts->kind], "file",
                     *facts->file ? facts->file : NULL, "line",
                     facts->kind == CAPTURE_FUNCTION_LUA ? json_count(facts->line) : json_null());
}

void row_set_location(json_t *row, const struct profile *profile, capture_id location)
{
    const struct capture_location *place = &profile->catalog.locations.items[location];
    const struct profile_frame *frame = &profile->frames.items[profile_frame_of(profile, place->function)];
    json_object_set_new(row, "file", json_string(frame->kind == CAPTURE_FUNCTION_LUA ? frame->file : ""));
    row_set_count(row, "line", place->line);
    json_object_set_new(row, "function", json_string(frame->label));
}

void print_json(const json_t *value, FILE *out)
{
    json_dumpf(value, out, JSON_INDENT(2) | JSON_REAL_PRECISION(10));
    fputc('\n', out);
}

void print_json_rows(const json_t *rows, size_t limit, FILE *out)
{
    json_t *first = json_array();
    for (size_t i = 0; i < json_array_size(rows) && (!limit || i < limit); i++)
        json_array_append(first, json_array_get(rows, i));
    print_json(first, out);
    json_decref(first);
}
