/* Distinguishes keys that are names, such as `cache`, from keys that are data, such as a login token. Data
 * must stay out of a capture. A key is a name if it looks like one and the program's code mentions it. */
#pragma once

#include "symbolize/heap/census.h"

/* Sets the mark `is_name` of those strings. */
void mark_names(struct heap_census *census);

/* Which other keys count as names, depending on the table's role. */
enum key_rule {
    KEYS_IN_CODE,
    KEYS_LIKE_NAMES, /* a module or the globals, which C or a chunk that is gone may have filled */
    KEYS_OF_MODULES, /* package.loaded */
    KEYS_ARE_DATA
};

/* Makes the rule stricter for a collection, where a key may be in the code by chance. */
enum key_rule key_rule_of_table(struct heap_census *census, vm_address table, enum key_rule usual);

bool key_is_name(struct heap_census *census, vm_address string, enum key_rule rule);
