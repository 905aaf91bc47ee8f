#pragma once

#include "agent/instruments/attachment.h"

/* Records the abort whose event handler is running. Its arguments are on the stack. */
void abort_event_write(const struct attachment *attachment, lua_State *state);
