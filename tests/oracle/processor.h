/* How one processor is stepped, and what the stepper has to read from its instructions. */
#pragma once

#include "inspect/arch/registers.h"
#include "inspect/memory/reader.h"
#include "toggle.h"

/* `take` is called before each instruction between two calls of stepping_toggle, on a stack of its own.
 * `is_generated` tells the code that LuaJIT has compiled. */
void stepping_init(void (*take)(const mcontext_t *context), bool (*is_generated)(vm_address pc));

/* What the last instruction has done to the calls in progress. */
struct call_change {
    bool is_call, is_return;
    vm_address return_address; /* of a new call */
    /* A new call lasts for as long as this is not below `lowest_level`. */
    vm_address level, lowest_level;
    vm_address slot; /* where the innermost call's return address has just been put, or 0 */
};

struct call_change call_change_since(vm_address last_pc, vm_address last_sp, const struct registers *now);

/* Whether the instruction at `pc` jumps to the handler of a bytecode. */
bool is_dispatch(vm_address pc);

struct dispatch {
    vm_address pc;
    uint64_t opcode;
};

struct dispatch dispatch_in(const struct registers *registers);
uint64_t first_argument(const struct registers *registers);

/* If the instruction at `pc` has computed a sum, a product, a quotient or a root, gives its bits. */
bool arithmetic_result(vm_address pc, const mcontext_t *context, uint64_t *number);

/* Reserves memory that is low enough for the objects of any VM. */
void *map_low_memory(size_t size);
