/* Reads the rule for an instruction from .eh_frame, if it is of the plain kind that compilers write: the CFA
 * is a register plus an offset, and saved registers lie at offsets from it. Async-signal-safe.
 *
 * libunwind does the same and much more, but with cold caches it takes longer than all the rest of a sample,
 * and in a large program most samples meet an instruction that is new. */
#pragma once

#include "inspect/unwind/rule.h"

/* Returns false for any other kind of rule, and where there is none. */
bool plain_rule_read(struct reader *reader, vm_address eh_frame_header, vm_address pc,
                     struct unwind_rule *out);
