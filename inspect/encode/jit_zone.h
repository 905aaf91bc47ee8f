/* The zones of LuaJIT's own jit.zone module, which is an array of names in package.loaded.
 * Async-signal-safe. It only reads the VM. */
#pragma once

#include "inspect/memory/reader.h"
#include "inspect/walk/stack.h"

struct zone_list;

/* Most programs never load the module, and a search takes microseconds. So the pause between two searches is
 * a small part of the samples so far: few can pass between loading the module and its discovery.
 * Start from zeroed memory. */
struct jit_zone_search {
    vm_address global;
    vm_address loaded, nodes; /* package.loaded, and its hash part at the time */
    vm_address node;          /* the module's, or 0 */
    uint64_t key;
    uint32_t samples, pause;
};

/* Adds those of the stack's VM. */
void jit_zone_list(struct jit_zone_search *search, const struct stack *stack, struct reader *reader,
                   struct zone_list *out);
