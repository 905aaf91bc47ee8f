/* Follows an interpreter_rule to the Lua frames of an activation. */
#pragma once

#include "inspect/walk/walk.h"

/* For RULE_FRAMES and RULE_EMPTY. */
void add_interpreter_frames(struct walk *walk, const struct activation *activation,
                            const struct interpreter_rule *rule);

/* The return address of the call that the activation is in, for when the frames between cannot be unwound.
 * 0 if there is none. */
vm_address interpreter_return_address(const struct walk *walk, const struct activation *activation);
