/* Gives each function its one name, from the best evidence that there is. Better evidence may come later. */
#pragma once

#include "cli/support/key_table.h"
#include "symbolize/lua/source_cache.h"

struct c_function;
struct decoded_vm;
struct decoder;
struct decoder_stream;
struct lua_function;

enum name_rank {
    NAME_NONE,
    NAME_FROM_UNSURE_PARENT, /* a stripped one knows fields and globals, but no local variable */
    NAME_FROM_HEAP,
    NAME_FROM_SOURCE,
    NAME_FROM_PARENT,
    NAME_FROM_BOTH /* the source's spelling of the parent's name */
};

/* A function that the heap of a VM may name. */
struct wanted_name {
    pid_t pid;
    vm_address global;
    const struct vm_layout *layout;
    struct lua_function *lua; /* one of these two */
    struct c_function *c;
    vm_address address; /* of the prototype, or of the C function's code */
    uint32_t attempts;
    uint64_t due; /* CLOCK_MONOTONIC */
};

/* Empty when zeroed. */
struct naming {
    struct source_cache sources;
    ARRAY(struct child_name) children;
    struct key_table child_index;
    struct c_function *c_functions;
    ARRAY(struct wanted_name) wanted;
    uint64_t next_search, rest_until;
};

void naming_deinit(struct naming *naming);

/* Notes what a prototype calls the functions that it makes. */
void naming_learn_children(struct decoder *decoder, const struct prototype *parent);

/* Sets the function's name and source. `vm` may be NULL, here and below. */
void naming_name_function(struct decoder_stream *stream, const struct decoded_vm *vm,
                          struct lua_function *function);

void naming_want_c_function(struct decoder *decoder, const struct decoded_vm *vm, struct c_function *function,
                            vm_address address);
