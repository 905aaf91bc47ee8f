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

/* Where the interpreter returns to. */
vm_address c_frame_return_address(struct reader *reader, const struct vm_layout *layout, vm_address c_frame);

/* Sets the registers to those of the C function that entered the VM. `map` may be NULL. */
void c_frame_leave(struct reader *reader, const struct vm_layout *layout, const struct interpreter_map *map,
                   vm_address c_frame, struct registers *registers);

/* Sets the registers to those of the caller of one of the interpreter's subroutines. */
void subroutine_leave(struct reader *reader, const struct interpreter_rule *rule,
                      struct registers *registers);

/* The stack pointer of a trace that has this many bytes of spill slots. */
vm_address trace_stack_pointer(vm_address c_frame, uint32_t spill_size);

/* The return address of the last call that was made with the stack pointer at `sp`. */
vm_address last_return_address(struct reader *reader, vm_address sp);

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

struct exit_registers exit_read_registers(struct reader *reader, vm_address saved_registers);
