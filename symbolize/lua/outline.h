/* The functions that a Lua source text defines, and what it calls them. Takes any bytes. */
#pragma once

#include "base/allocate.h"
#include "symbolize/lua/name_text.h"
#include "symbolize/lua/source_facts.h"

struct outline_function {
    struct name name;
    uint32_t first_line, last_line; /* as LuaJIT counts them */
    uint32_t parameter_count, child_count;
    uint32_t parent; /* the index of the function around it plus 1, or 0 in the main chunk */
    bool is_vararg, is_method;
    bool has_plain_end;      /* its last token is an `end`, on its last line */
    bool is_returned;        /* and stored nowhere, so it is named after its parent */
    const char *start, *end; /* from its parameters to its last token */
    uint32_t start_line;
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

/* Whether the text holds the function that the prototype was compiled from, as far as stripping has left
 * anything to compare. If so, `name` is what the text calls it: empty if nothing, or if two functions fit.
 * If not, it still has the name of a function on the same lines that has only been edited a little. */
bool outline_find(struct outline *outline, const struct prototype *prototype, struct name *name);

/* The same for a function with lines of which only the facts are left. */
bool outline_has_facts(const struct outline *outline, struct line_range lines, const fact_list *facts);
