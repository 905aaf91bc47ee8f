/* The functions that a Lua source text defines, and what it calls them. Takes any bytes. */
#pragma once

#include "base/allocate.h"
#include "symbolize/lua/name_text.h"
#include "symbolize/lua/prototype.h"

struct outline_function {
    struct name name;
    uint32_t first_line, last_line; /* as LuaJIT counts them */
    uint32_t parameter_count, child_count;
    bool is_vararg, is_method;
    const char *start, *end; /* from its parameters to its `end` */
};

struct outline {
    ARRAY(struct outline_function) functions; /* in the order of the text */
    const char *text, *end;
    uint32_t line_count;
    struct word_index *words; /* made when lines do not narrow a search down */
    uint64_t comparisons;     /* of a function with a prototype, so far */
};

/* The text must outlive the outline. */
void outline_init(struct outline *outline, const char *text, size_t size);
void outline_deinit(struct outline *outline);

/* Whether the text holds a function with the prototype's lines, parameters, children, variables and fields,
 * as far as stripping has left them. If so, `name` is what the text calls it: empty if nothing, or if two
 * functions fit. */
bool outline_find(struct outline *outline, const struct prototype *prototype, struct name *name);
