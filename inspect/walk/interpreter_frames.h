/* Follows an interpreter_rule to the Lua frames of an activation. */
#pragma once

#include "inspect/walk/walk.h"

/* For RULE_FRAMES and RULE_EMPTY. */
void add_interpreter_frames(struct walk *walk, const struct activation *activation,
                            const struct interpreter_rule *rule);
