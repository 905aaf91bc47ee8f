/* Recognises the few instructions with which LuaJIT's stubs, traces and C code jump elsewhere. */
#pragma once

#include "inspect/arch/registers.h"
#include "inspect/arch/stub.h"

/* Follows the code at the registers' PC for as long as it looks like a stub. The target is 0 if the code is
 * neither a stub nor a jump. */
struct stub stub_follow(struct reader *reader, const struct registers *registers);

/* If the code at `pc` only drops the trace's spill slots and jumps, returns the jump's target. */
vm_address trace_tail_target(struct reader *reader, vm_address pc);

/* Whether the bytes from `start` to `end` hold a direct jump to `target`. */
bool code_jumps_to(struct reader *reader, vm_address start, vm_address end, vm_address target);

/* Whether they hold a store of the 32-bit constant `value` at `offset` from some register. */
bool code_stores_constant(struct reader *reader, vm_address start, vm_address end, int32_t offset,
                          uint32_t value);

/* Whether the code at `pc` is known to reach a return with no branch on the way. */
bool code_only_returns(struct reader *reader, vm_address pc);
