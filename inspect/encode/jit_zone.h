/* The zones of LuaJIT's own jit.zone module, which is an array of names in package.loaded.
 * Async-signal-safe. It only reads the VM. */
#pragma once

#include "inspect/memory/reader.h"
#include "inspect/walk/stack.h"

struct zone_list;

/* State of the search for jit.zone. Most programs never load it, and a search takes microseconds, so searches
 * back off: the gap is a small fraction of the samples so far. Initialise it to zero. */
struct jit_zone_search {
    vm_address global;
    vm_address loaded, nodes; /* package.loaded, and its hash part at the time */
    vm_address node;          /* the module's, or 0 */
    uint64_t key;
    uint32_t samples, pause;
};

/* Adds the jit.zone zones of the stack's VM. */
void jit_zone_list(struct jit_zone_search *search, const struct stack *stack, struct reader *reader,
                   struct zone_list *out);
