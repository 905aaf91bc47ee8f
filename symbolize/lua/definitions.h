/* Names the functions of an outline as the parser follows each from its definition to where it ends up. */
#pragma once

#include "symbolize/lua/lexer.h"
#include "symbolize/lua/outline.h"

struct text_span {
    const char *start, *end; /* both NULL for none */
};

/* The functions that an expression's value is or contains, and that the variable which gets it can name. */
struct held_functions {
    uint32_t group;      /* 0 for none */
    uint32_t first, end; /* indexes in the outline; not all between them belong to the group */
};

/* Initialise it to zero, and set the outline. */
struct definitions {
    struct outline *outline;
    ARRAY(struct placement) placements; /* one for each function */
    bool is_in_main_chunk;
};

void definitions_deinit(struct definitions *definitions);

/* Takes the function that was just added to the outline. */
struct held_functions definitions_add(struct definitions *definitions);

/* For a value that is either of two, as that of `a or b`. */
struct held_functions definitions_merge(struct definitions *definitions, struct held_functions left,
                                        struct held_functions right);

/* `variable` is its text, such as `M.routes["/cart"]`. */
void definitions_store(struct definitions *definitions, struct held_functions value,
                       struct text_span variable);

/* For a field of a table constructor. `key` is its text, such as `run` or `["+"]`, or none with the number of
 * an item or else 0. Returns what the table holds through it. */
struct held_functions definitions_put(struct definitions *definitions, struct held_functions value,
                                      struct text_span key, uint32_t item);

void definitions_return(struct definitions *definitions, struct held_functions value);

/* A call, as far as it has been read. Initialise it to zero, and set the callee's text. */
struct call {
    struct text_span callee, first_argument;
    bool is_method;
    struct token labels[2]; /* the first strings */
    uint32_t label_count, argument_count, variable_count;
    struct held_functions arguments;
};

void call_add_label(struct call *call, struct token string);

/* Takes each argument in turn. `text` is none unless it is a variable. */
void definitions_pass(struct definitions *definitions, struct call *call, struct held_functions value,
                      struct text_span text, bool is_constant);

/* Returns what the call's result is likely to hold: a wrapped function, or a class's methods. */
struct held_functions definitions_finish_call(struct definitions *definitions, const struct call *call);
