/* Of a blocked thread the kernel tells only the PC and the stack pointer. That is not enough to leave a
 * function that keeps its frame by rbp, unless something further in happened to save it. */
#pragma once

#include "agent/signal/unwind_rule.h"

/* Sets rbp if the stack holds the return address of a call that provably went to the function at `pc`. */
void recover_frame_pointer(struct reader *reader, const struct unwind_rule *rule, vm_address pc,
                           struct registers *registers);
