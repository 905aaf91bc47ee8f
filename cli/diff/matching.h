/* Pairs the functions, or the files, of two profiles, though they have been edited, renamed or moved. */
#pragma once

#include "cli/profile/places.h"

/* The arrays are by place. */
struct matched_side {
    const struct places *places;
    const struct place_weights *weights; /* a place with no total is left out */
    uint32_t *partners;                  /* the same place on the other side, or 0 */
    /* Functions that cannot be told apart are compared as one, the first of them.
     * Any other is its own leader. */
    uint32_t *leaders;
};

/* Fills in the partners and leaders of both. */
void match_places(struct matched_side *before, struct matched_side *after);
