/* What depends on the interpreter's machine code, and so on the processor. */
#pragma once

#include "inspect/layout/survey.h"

enum {
    /* Real ones take 12 to 18 KB. */
    MIN_INTERPRETER_SIZE = 10 * 1024,
    /* Measured from a function's start: enough for a long function followed by an interpreter that
     * has no FDE. */
    MAX_SEARCHED_SIZE = 256 * 1024,
    UNWIND_ENTRY_HEAD_SIZE = 24
};

struct recognized_interpreter {
    struct span code;
    uint32_t c_frame_size;
};

/* `code` reaches from one entry of the unwind index to the next, and `entry` is the head of the
 * first one's FDE. Returns whether the interpreter lies in it. */
bool recognize_interpreter(struct span code, struct span entry, struct recognized_interpreter *out);

/* Sets the members that are operands of the interpreter's instructions, and the survey's landmarks. */
void read_interpreter_operands(struct survey *survey);
