/* What LuaJIT's interpreter and traces keep on the native stack. Async-signal-safe. A C frame is identified
 * by its lowest address, which is the stack pointer while the interpreter runs. */
#pragma once

#include "contract/interpreter_map.h"
#include "inspect/arch/jit_code.h"
#include "inspect/arch/registers.h"

enum {
    C_FRAME_ALIGNMENT = 16
};

/* The C frame of an interpreter that is at `rule`, or at a stub that leads there. */
vm_address c_frame_by_rule(vm_address sp, const struct interpreter_rule *rule, struct stub stub);

/* Where in the C frame the address lies that the interpreter returns to. */
int32_t c_frame_return_offset(const struct vm_layout *layout);

/* Sets the registers to those of the C function that entered the VM. `map` may be NULL. `flags` are those of
 * the rule that the registers are at, or 0 in a frame that is whole. */
void c_frame_leave(struct reader *reader, const struct vm_layout *layout, const struct interpreter_map *map,
                   vm_address c_frame, unsigned flags, struct registers *registers);

/* Sets the registers to those of the caller of one of the interpreter's subroutines. */
void subroutine_leave(struct reader *reader, const struct interpreter_rule *rule,
                      struct registers *registers);

/* The stack pointer of a trace that has this many bytes of spill slots. */
vm_address trace_stack_pointer(vm_address c_frame, uint32_t spill_size);

/* For a call that was made with the stack pointer at `sp`, seen from the registers of a frame inside it: the
 * lowest word below `sp` that may hold its return address. */
vm_address first_return_slot(const struct registers *inner, vm_address sp);

/* The return address in that word, if it holds one. */
vm_address return_address_at(struct reader *reader, vm_address slot);

/* What a function that has called no other returns to, if that is not on the stack; else 0. */
vm_address return_address_in_register(const struct registers *registers);

/* The exception runtime is about to return with `registers`, whose stack pointer is too low. If it is to land
 * in the activation at `c_frame`, this is where. */
vm_address catcher_address(struct reader *reader, const struct vm_layout *layout,
                           const struct registers *registers, vm_address c_frame);

/* For a function with no unwind rule. Each sets the registers to what its caller's would be if the function
 * had no frame, or kept a frame pointer. The caller must verify the guess. */
bool assume_no_frame(struct reader *reader, struct registers *registers);
bool assume_frame_pointer(struct reader *reader, struct registers *registers);

struct trace_exit {
    uint32_t trace, number;
};

/* For EXIT_ON_STACK and EXIT_IN_REGISTER. `vm_state` is the VM's vmstate. */
struct trace_exit exit_being_taken(struct reader *reader, const struct registers *registers,
                                   const struct interpreter_rule *rule, struct stub stub, uint32_t vm_state);

/* For EXIT_IN_JIT_STATE: where the exit handler has saved the trace's general registers. */
vm_address exit_saved_registers(vm_address sp, const struct interpreter_rule *rule);

struct exit_registers {
    uint64_t value[GENERAL_REGISTER_COUNT];
    uint64_t usual_base; /* the value of the register in which traces usually keep BASE */
};

/* `handler` has the registers of the exit handler itself. */
struct exit_registers exit_read_registers(struct reader *reader, vm_address saved_registers,
                                          const struct registers *handler);
