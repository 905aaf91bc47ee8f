/* What depends on the interpreter's machine code, and so on the processor. */
#pragma once

#include "inspect/layout/survey.h"

enum {
    /* Real ones take 12 to 18 KB. */
    MIN_INTERPRETER_SIZE = 10 * 1024
};

/* `code` reaches from one entry of the unwind index to the next, and `entry` is the first one's FDE.
 * If the interpreter lies in it, this fills in the module's members that describe it. */
bool recognize_interpreter(struct span code, struct span entry, struct lua_module *module);

/* Sets the members that are operands of the interpreter's instructions, and the survey's landmarks. */
void read_interpreter_operands(struct survey *survey);
