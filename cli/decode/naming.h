/* Gives each function its one name, from the best evidence that there is. Better evidence may come later. */
#pragma once

#include "cli/decode/c_function.h"
#include "cli/decode/lua_function.h"
#include "cli/support/key_table.h"
#include "symbolize/lua/heap_holders.h"
#include "symbolize/lua/source_cache.h"

enum {
    NAMING_REMEMBERED_FAILURES = 256
};

/* A function that the heap of a VM may name. */
struct wanted_name {
    struct target_access target;
    vm_address global;
    const struct vm_layout *layout;
    struct lua_function *lua; /* one of these two */
    struct c_function *c;
    vm_address address;        /* of the prototype, or of the C function's code */
    uint32_t attempts, misses; /* the second are those that could read the heap */
    uint64_t due;              /* CLOCK_MONOTONIC */
    bool is_postponed;         /* unlikely to be found, so any one whole search is enough */
};

/* Empty when zeroed. */
struct naming {
    struct source_cache sources;
    ARRAY(struct child_name) children; /* by a child's key; and what heaps have named, by variant */
    struct key_table child_index;
    ARRAY(struct wanted_name) wanted;
    uint64_t not_found[NAMING_REMEMBERED_FAILURES]; /* the variants of functions that a search has missed */
    struct heap_holders holders;                    /* in the VM that was searched last */
    uint64_t holders_target;
    vm_address holders_global;
    uint64_t next_search, next_retry, rest_until;
};

static inline uint64_t *naming_failure_of(struct naming *naming, const struct lua_function *function)
{
    return &naming->not_found[function->variant % NAMING_REMEMBERED_FAILURES];
}

void naming_deinit(struct naming *naming);

/* Renames the function, and notes the name for the same function in other processes. */
void naming_learn_from_heap(struct decoder *decoder, struct lua_function *function, const struct name *name);

/* Notes what a prototype calls the functions that it makes. */
void naming_learn_children(struct decoder *decoder, const struct prototype *parent);

/* Sets the function's name and source. `vm` may be NULL, here and below. */
void naming_name_function(struct decoder_stream *stream, const struct decoded_vm *vm,
                          struct lua_function *function);

/* Says in the capture why the function has no name, where users could not guess it. */
void naming_give_up(struct decoder *decoder, const struct wanted_name *wanted);

void naming_want_c_function(struct decoder *decoder, const struct decoded_vm *vm, struct c_function *function,
                            vm_address address);
