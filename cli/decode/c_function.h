/* Native functions as functions of the capture. */
#pragma once

#include "cli/decode/vms.h"
#include "symbolize/lua/name_text.h"

/* A native function that Lua has called. One with no symbol is named as Lua knows it, so each of its closures
 * has an entry too: they may do different things. */
struct c_function {
    uint64_t key;
    uint32_t closure;       /* as in a FRAME_CLOSURE, or 0 */
    uint32_t closure_count; /* of the entries for its closures */
    struct decoded_module module;
    struct native_function function;
    struct name lua_name;
    uint64_t searched_vm;               /* the key of the last VM that was asked for that name */
    struct c_function *without_closure; /* NULL unless this is for one closure */
    bool is_held_nowhere;               /* the last whole search of a heap met none of its closures */
    UT_hash_handle hh;
};

uint64_t key_of_address(const struct decoded_module *module, uint64_t address);

capture_id native_function_write(struct decoder *decoder, struct decoded_module *module,
                                 struct native_function function, uint32_t closure);

/* These return the entry, which is new the first time. */
struct c_function *c_function_note(struct decoder *decoder, struct decoded_module *module, uint32_t entry);
struct c_function *c_function_note_closure(struct decoder *decoder, struct decoded_module *module,
                                           struct c_function *function, uint32_t closure);

void c_function_rename(struct decoder *decoder, struct c_function *function, const struct name *name);

/* Keeps only those of `modules`, which holds the addresses of native modules and may be NULL. */
void c_functions_sweep(struct decoder *decoder, const struct key_table *modules);
