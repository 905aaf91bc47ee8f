/* The places in a prototype where LuaJIT starts a root trace, and what it has done with each. */
#pragma once

#include "symbolize/lua/prototype.h"

enum hot_spot_status {
    HOT_SPOT_COUNTING,
    HOT_SPOT_COMPILED,
    HOT_SPOT_GIVEN_UP
};

struct hot_spot {
    uint32_t position;    /* of the instruction that counts: 0 for the function's entry */
    uint32_t first, last; /* the loop's instructions, or all */
    bool has_iterator;    /* the instruction before `position` may count too */
    enum hot_spot_status status;
};

/* The entry comes first. Returns NULL for a prototype in the short form. The caller frees it. */
struct hot_spot *find_hot_spots(const struct prototype *prototype, size_t *count);

/* The position of the first instruction in it that no LuaJIT compiles, or 0. */
uint32_t hot_spot_obstacle(const struct prototype *prototype, const struct hot_spot *spot);
