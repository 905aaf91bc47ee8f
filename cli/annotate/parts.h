/* The pieces of JSON that the views share. */
#pragma once

#include "cli/annotate/costs.h"
#include "cli/annotate/source_file.h"
#include "cli/report/rows.h"
#include "symbolize/native/disassembly.h"

/* Sets "samples" and "total", and returns `object`. */
json_t *with_cost(json_t *object, const struct cost *cost);

json_t *new_annotation(const char *kind, const char *name, const struct cost *cost);
/* Takes NULL too. */
void add_note(json_t *annotation, const char *note);

/* A frame at its current line, with the text of that line if `source` has it. */
json_t *frame_json(const char *function, const char *file, uint32_t line, const struct source_file *source);
/* Takes ownership of `frames`. `target` is the name of the instruction's target, or NULL. */
json_t *instruction_json(const struct disassembled_instruction *instruction, uint64_t offset,
                         const uint8_t *code, const char *target, json_t *frames, const struct cost *cost);
/* Sets "instructions", taking ownership of the list, and "lines": their costs by innermost
 * frame, highest first. */
void set_instructions(json_t *annotation, json_t *instructions);

/* Source files, each read once. Empty when zeroed. */
struct source_set {
    struct key_table index;
    ARRAY(struct source_file) files;
};

/* If `is_new` comes back true, the caller inits the file. Valid until the next call. */
struct source_file *source_set_at(struct source_set *set, uint64_t key, bool *is_new);
void source_set_deinit(struct source_set *set);
