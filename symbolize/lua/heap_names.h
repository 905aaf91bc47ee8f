/* Names functions by where a live VM keeps them: the last resort, when their source and their parent are
 * gone, and the only one for a C function with no symbol. */
#pragma once

#include "base/allocate.h"
#include "inspect/memory/reader.h"
#include "symbolize/lua/heap_holders.h"
#include "symbolize/lua/prototype.h"

struct heap_target {
    vm_address address;                /* of a prototype, or of a C function's code */
    const struct prototype *prototype; /* NULL for a C function */
    uint32_t closure;                  /* of a C function: the low half of its address, or 0 for any */
    bool is_new;                       /* no search has looked for it yet */
    bool is_ambiguous;                 /* other closures of that C function have names that disagree */
    bool is_shared; /* closures of that prototype have different names, as those that a wrapper makes */
    vm_address named_closure;
    struct name name; /* the result */
    uint32_t cost;    /* of that name: a search keeps the cheapest */
};

struct heap_search {
    struct reader *memory;
    vm_address global;
    const struct vm_layout *layout;
    ARRAY(struct heap_target) targets;
    ARRAY(vm_address) closures; /* more places to start from; they may have been collected */
    /* NULL, or what the last search of this VM left there. If those holders name every new target, no others
     * are visited, and `was_recalled` is set. */
    struct heap_holders *known;
    bool was_recalled;
};

/* Goes breadth first from package.loaded, the globals, the registry and the closures, for a bounded number
 * of steps. Returns false if the VM cannot be read. */
bool heap_search_run(struct heap_search *search);
