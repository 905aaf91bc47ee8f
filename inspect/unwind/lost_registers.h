/* For a blocked thread, the kernel reports only the PC and the stack pointer. */
#pragma once

#include "inspect/unwind/rule.h"

/* Recovers the frame pointer or the link register that the rule needs, if the stack proves which call went to
 * the function at `pc`. */
void recover_registers(const struct target *target, struct reader *reader, const struct unwind_rule *rule,
                       vm_address pc, struct registers *registers);
