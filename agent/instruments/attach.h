/* Creates a VM's attachment, and removes the instruments when the VM is closed. */
#pragma once

#include "agent/instruments/attachment.h"

/* Pushes the VM's attachment, creating it if needed. May raise a Lua error. Returns NULL if there is no room
 * for another VM or this one is being closed. */
struct attachment *attachment_push(struct host_lua *lua, lua_State *state);
