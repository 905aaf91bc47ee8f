/* The builds of Lua that were found from outside.
 * Each is worked out once, for all the targets that have it. */
#pragma once

#include "base/allocate.h"
#include "contract/interpreter_map.h"
#include "inspect/layout/discover.h"
#include "inspect/walk/stack.h"

struct known_build {
    uint8_t index; /* in the catalog; samples carry it as their vm_build */
    bool can_walk; /* if not, description.problem says why */
    bool knows_builtins;
    bool has_sought[VM_MAX_BUILTINS]; /* the name of a builtin that has none */
    struct vm_description description;
    struct interpreter_map map;
};

/* Initialise it to zero. */
struct build_catalog {
    const char *layout_file; /* NULL, or what --layout names */
    uint8_t first_index;     /* for when lower ones are given out elsewhere */
    ARRAY(struct known_build *) builds;
};

/* Returns the entry for the module's build, which lasts as long as the catalog; NULL if that is full. */
struct known_build *build_catalog_add(struct build_catalog *catalog, const struct lua_module *module);
void build_catalog_deinit(struct build_catalog *catalog);

/* See remote_target_learn. */
bool known_build_learn(struct known_build *build, struct reader *memory, const struct stack *stack);
