/* For the functions whose unwind rule is missing, or not enough. */
#pragma once

#include "inspect/unwind/rule.h"

/* For a blocked thread, the kernel reports only the PC and the stack pointer. This recovers the frame pointer
 * if the stack holds the return address of a call that provably went to the function at `pc`. */
void recover_frame_pointer(struct reader *reader, const struct unwind_rule *rule, vm_address pc,
                           struct registers *registers);

/* The unwind entry of LuaJIT's FFI call routine describes only its body.
 * Returns the rule that holds at `pc`. */
struct unwind_rule correct_ffi_call_rule(struct reader *reader, vm_address pc, bool at_call,
                                         const struct unwind_rule *rule);

/* Every module's _init lacks an FDE, but the code after its one call is known. Sets the rule if `pc` is
 * in that call. */
void describe_init(struct reader *reader, vm_address pc, struct unwind_rule *out);

/* Whether the call at `pc` is followed by one that takes its result. In musl, which has no unwind tables,
 * only the calls of main and of a thread's function are: their results go to exit and pthread_exit. */
bool passes_result_on(struct reader *reader, vm_address pc);
