/* Where a search of a heap met each function, wanted or not. A server's functions are first sampled one by
 * one, and for most of them a look at these holders saves another search. */
#pragma once

#include "base/allocate.h"
#include "inspect/luajit/value.h"
#include "symbolize/lua/name_text.h"

/* A table or a closure, and the way to it. */
struct heap_holder {
    vm_address object;
    enum object_type type;
    uint32_t depth;
    struct name name;
};

struct held_code {
    vm_address address; /* as in a heap_target */
    uint32_t holder;
};

/* Empty when zeroed. The steps of a search bound its size. */
struct heap_holders {
    ARRAY(struct heap_holder) holders;
    ARRAY(struct held_code) code; /* in the order of the holders */
};

static inline void heap_holders_add(struct heap_holders *known, const struct heap_holder *holder,
                                    vm_address address)
{
    if (!known->holders.count || known->holders.items[known->holders.count - 1].object != holder->object)
        *ARRAY_PUSH(known->holders) = *holder;
    *ARRAY_PUSH(known->code) = (struct held_code){address, (uint32_t)known->holders.count - 1};
}

static inline void heap_holders_deinit(struct heap_holders *known)
{
    free(known->holders.items);
    free(known->code.items);
    *known = (struct heap_holders){0};
}
