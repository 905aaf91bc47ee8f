#include "cli/annotate/parts.h"

#include "cli/terminal/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Any bytes as printable text; null for NULL. */
static json_t *printable_json(const char *text)
{
    if (!text)
        return json_null();
    char *printable = printable_text(text, strlen(text));
    json_t *string = json_string(printable);
    free(printable);
    return string;
}

json_t *with_cost(json_t *object, const struct cost *cost)
{
    row_set_count(object, "samples", cost->own);
    row_set_count(object, "total", cost->total);
    return object;
}

json_t *new_annotation(const char *kind, const char *name, const struct cost *cost)
{
    return with_cost(json_pack("{s:s, s:s, s:[]}", "kind", kind, "name", name, "notes"), cost);
}

void add_note(json_t *annotation, const char *note)
{
    if (note)
        json_array_append_new(json_object_get(annotation, "notes"), json_string(note));
}

json_t *frame_json(const char *function, const char *file, uint32_t line, const struct source_file *source)
{
    return json_pack("{s:o, s:o, s:I, s:s?}", "function", printable_json(function), "file",
                     printable_json(file), "line", (json_int_t)line, "text",
                     source ? source_file_line(source, line) : NULL);
}

json_t *instruction_json(const struct disassembled_instruction *instruction, uint64_t offset,
                         const uint8_t *code, const char *target, json_t *frames, const struct cost *cost)
{
    char *bytes = allocate(instruction->size + 1, 2);
    for (size_t i = 0; i < instruction->size; i++)
        snprintf(bytes + 2 * i, 3, "%02x", code[offset + i]);
    json_t *object =
        json_pack("{s:o, s:I, s:s, s:s, s:o, s:o}", "address",
                  json_sprintf("0x%" PRIx64, instruction->address), "offset", (json_int_t)offset, "bytes",
                  bytes, "text", instruction->text, "target", printable_json(target), "frames", frames);
    free(bytes);
    return with_cost(object, cost);
}

static void add_to_line(json_t *lines, const json_t *instruction)
{
    const json_t *frames = json_object_get(instruction, "frames");
    json_t *frame = json_array_get(frames, json_array_size(frames) - 1);
    if (!frame || !row_count(instruction, "total"))
        return;
    char *key = json_dumps(frame, JSON_COMPACT);
    if (!json_object_get(lines, key))
        json_object_set_new(lines, key, json_copy(frame));
    json_t *line = json_object_get(lines, key);
    row_add_count(line, "samples", row_count(instruction, "samples"));
    row_add_count(line, "total", row_count(instruction, "total"));
    free(key);
}

void set_instructions(json_t *annotation, json_t *instructions)
{
    json_t *by_frame = json_object(), *sorted = json_array(), *line = NULL;
    const char *key = NULL;
    for (size_t i = 0; i < json_array_size(instructions); i++)
        add_to_line(by_frame, json_array_get(instructions, i));
    json_object_foreach (by_frame, key, line)
        json_array_append(sorted, line);
    sort_rows(sorted, "total", "samples");
    json_decref(by_frame);
    json_object_set_new(annotation, "lines", sorted);
    json_object_set_new(annotation, "instructions", instructions);
}

struct source_file *source_set_at(struct source_set *set, uint64_t key, bool *is_new)
{
    *is_new = !key_table_get(&set->index, key);
    return KEYED_ITEM(&set->index, set->files, key);
}

void source_set_deinit(struct source_set *set)
{
    for (size_t i = 0; i < set->files.count; i++)
        source_file_deinit(&set->files.items[i]);
    free(set->files.items);
    key_table_deinit(&set->index);
}
