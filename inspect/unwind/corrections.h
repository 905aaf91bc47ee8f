/* For the functions whose unwind rule is missing, or not enough. */
#pragma once

#include "inspect/unwind/rule.h"

/* The unwind entry of LuaJIT's FFI call routine describes only its body.
 * Returns the rule that holds at `pc`. */
struct unwind_rule correct_ffi_call_rule(struct reader *reader, vm_address pc, bool at_call,
                                         const struct unwind_rule *rule);

/* Mends what the tables say of `pc`, where the code itself shows that they have no entry or a faulty one. */
void correct_rule(struct reader *reader, vm_address pc, struct unwind_rule *rule);

/* glibc's clone may have no FDE from its system call on, where two threads share the code. Sets the rule if
 * the thread has been interrupted just after that call. */
bool describe_clone(struct reader *reader, const struct registers *registers, struct unwind_rule *out);

/* Whether `pc` is in the code that a signal's handler returns to, where no FDE says so reliably. */
bool is_signal_return(struct reader *reader, vm_address pc);

/* Whether the call at `pc` is followed by one that takes its result. In musl, which has no unwind tables,
 * only the calls of main and of a thread's function are: their results go to exit and pthread_exit. */
bool passes_result_on(struct reader *reader, vm_address pc);
