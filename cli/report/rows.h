/* Rows as JSON objects. */
#pragma once

#include "cli/profile/profile.h"

#include <jansson.h>

json_t *json_count(uint64_t count);
/* Frees `text`. */
json_t *json_taken_string(char *text);
void row_set_count(json_t *row, const char *key, uint64_t count);
void row_add_count(json_t *row, const char *key, uint64_t more);

/* These give 0, "" and false for a key that is absent or null. */
uint64_t row_count(const json_t *row, const char *key);
double row_real(const json_t *row, const char *key);
const char *row_text(const json_t *row, const char *key);
bool row_flag(const json_t *row, const char *key);

/* Sorts by the count at `key`, largest first; then by that at `second_key`, which may be NULL;
 * then as it was. */
void sort_rows(json_t *rows, const char *key, const char *second_key);

/* {"trace": 17, "gc": 2}: the states that have any weight. */
json_t *states_json(const uint64_t weights[VM_STATE_COUNT]);

/* A new row with the frame's "name" (its whole label), "kind", "file" and "line". */
json_t *frame_row(const struct profile *profile, uint32_t frame);

/* Sets "file" and "line", and "function" to the label of the location's function. */
void row_set_location(json_t *row, const struct profile *profile, capture_id location);

void print_json(const json_t *value, FILE *out);
/* Prints at most `limit` of them, unless that is 0. */
void print_json_rows(const json_t *rows, size_t limit, FILE *out);
