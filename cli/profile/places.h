/* Groups the frames of a profile by function, file, directory or package, and weighs the groups. */
#pragma once

#include "cli/profile/profile.h"

/* "[load PATH]", whose file is that of the chunk that is being loaded. */
static inline bool frame_is_load(const struct profile_frame *frame)
{
    return frame->kind == CAPTURE_FUNCTION_MARKER && strncmp(frame->label, "[load ", strlen("[load ")) == 0;
}

enum grouping {
    GROUP_BY_FILE,
    GROUP_BY_DIRECTORY,
    GROUP_BY_PACKAGE,
    GROUP_BY_FUNCTION
};

/* In the order of enum grouping. */
#define GROUPING_CHOICES "file|dir|package"

struct place {
    char *name;      /* a path or a package; NULL for place 0 and for a function */
    uint32_t parent; /* the directory above, for a directory */
};

/* Place 0 holds the stacks that have no Lua. By function, each frame is the place with its own number. */
struct places {
    const struct profile *profile;
    enum grouping grouping;
    ARRAY(struct place) list;
    uint32_t *of_frame;
    /* By node. A Lua function's place is charged for the C code that it calls, and a chunk's
     * for being loaded. */
    uint32_t *charged;
    uint32_t
        *next_counted; /* the next node towards the root whose place has this node's weight in its total */
};

void places_init(struct places *places, const struct profile *profile, enum grouping grouping);

/* From now on, counts each place as the one that `leaders` gives for it. */
void places_merge(struct places *places, const uint32_t *leaders);

void places_deinit(struct places *places);

struct place_weights {
    uint64_t self;
    uint64_t subtree; /* with the directories below it */
    uint64_t total;   /* of the stacks that it is anywhere on */
};

/* Takes the weight of the stacks that end at each node. Returns an array by place, which the caller frees. */
struct place_weights *weigh_places(const struct places *places, const uint64_t *node_weights);
struct place_weights *weigh_all_places(const struct places *places);

/* By place, whether it is a directory that only leads to another, and so says nothing.
 * The caller frees it. */
bool *find_redundant_places(const struct places *places, const struct place_weights *weights);
