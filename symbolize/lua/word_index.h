/* Which functions of an outline use a word in their own text, outside the functions that they contain. */
#pragma once

#include "symbolize/lua/outline.h"

struct word_use {
    uint32_t hash;
    uint32_t function; /* its index in the outline */
};

struct word_index *word_index_create(const struct outline *outline);
void word_index_free(struct word_index *index); /* takes NULL too */

/* Returns the number of uses, one for each function.
 * A few may be those of another word with the same hash. */
size_t word_index_find(const struct word_index *index, const char *word, const struct word_use **uses);
