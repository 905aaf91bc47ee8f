#pragma once

#include <lua.h>
#include <signal.h>

#include "tests/oracle/subject.h"

/* Does lua_pcall one instruction at a time, and has the subject's answer at each judged. Once a process. */
int stepper_call(const struct subject *subject, lua_State *thread, int argument_count);

/* Has SIGTRAP handled on a stack of its own. */
void stepper_catch_traps(void (*on_trap)(int, siginfo_t *, void *));
