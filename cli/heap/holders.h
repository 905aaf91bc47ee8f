/* The holders in a heap capture: the tables and variables that a person would call the cause. They divide the
 * heap among them. Two captures can share one set of holders, so that they compare. */
#pragma once

#include "cli/profile/profile.h"
#include "cli/support/key_table.h"

enum {
    HOLDER_SIDES = 2
};

/* What one capture has at a path. */
struct path_facts {
    uint64_t own_bytes, own_objects;
    uint64_t total_bytes;
    uint64_t count, entries, shared_count; /* as in struct capture_heap_step */
    capture_id other_holder;
    uint32_t heaviest;       /* its child with the most bytes, or 0 */
    uint64_t spread_bytes;   /* of the children that have several times its own count */
    uint64_t spread_count;   /* the highest count among those */
    uint64_t bytes, objects; /* of a holder: all below it that no other holder has */
};

struct holder_path {
    uint32_t parent; /* comes before it */
    const struct profile_frame *frame;
    const char *file; /* where it is defined, or NULL */
    uint32_t line;
    bool is_holder, has_holder_below;
    struct path_facts sides[HOLDER_SIDES];
};

/* Initialise it to zero. It must not outlive the profiles. */
struct holders {
    ARRAY(struct holder_path) paths; /* the first is the root */
    struct key_table children;
    const struct profile *profiles[HOLDER_SIDES];
};

/* `second` may be NULL. */
void holders_find(struct holders *holders, struct profile *first, struct profile *second);
void holders_deinit(struct holders *holders);

/* A table's entries, or the length of a list. */
uint64_t holder_entries(const struct path_facts *facts);
