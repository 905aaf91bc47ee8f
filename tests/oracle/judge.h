/* Compares answers with the truth. The run is cut at checkpoints, where the true stack is known, and the
 * steps between two are judged once the second is reached. docs/accuracy.md states the rules. */
#pragma once

#include "tests/oracle/step.h"

struct checkpoint {
    stack_id stack;
    bool is_return; /* a bytecode that returns is about to run */
    bool switches_thread;
    /* If a coroutine has been resumed since the last checkpoint, the stack that it was left with. */
    stack_id resumed;
};

void judge_step(const struct step *step);

/* The last step computed the number that marks `event`. */
void judge_mark(uint32_t event);

void judge_checkpoint(struct checkpoint checkpoint);
