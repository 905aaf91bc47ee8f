/* Recognises the few instructions with which LuaJIT's stubs, traces and builtins jump elsewhere. */
#pragma once

#include "inspect/memory/reader.h"

/* An exit stub or the stub of an FFI callback, from some instruction to its end. */
struct stub {
    vm_address target;
    uint32_t push_count;
    uint8_t pushed[2]; /* the constants among what is still to be pushed */
};

/* Follows `pc` through pushes, constant loads and jumps,
 * and stops at the first far jump or other instruction. */
struct stub stub_follow(struct reader *reader, vm_address pc);

/* If the code at `pc` only drops the trace's spill slots and jumps, returns the jump's target. */
vm_address trace_tail_target(struct reader *reader, vm_address pc);

/* Whether the bytes from `start` to `end` hold a direct jump to `target`. */
bool code_jumps_to(struct reader *reader, vm_address start, vm_address end, vm_address target);

/* Whether they hold a store of the 32-bit constant `value` at `offset` from some register. */
bool code_stores_constant(struct reader *reader, vm_address start, vm_address end, int32_t offset,
                          uint32_t value);
