/* Derives a rule for code that has no FDE, as arm64's vDSO and musl have none. It follows the code to a
 * return, and notes what that would pop. Async-signal-safe. */
#pragma once

#include "inspect/unwind/rule.h"

/* The rule of a function that has saved nothing. */
struct unwind_rule rule_with_nothing_saved(int32_t frame_size);

/* `pc` is an instruction that is about to run, or the last byte of a call. Leaves `out` alone if no way is
 * found. */
void rule_by_way_out(struct reader *reader, vm_address pc, struct unwind_rule *out);
