/* Asks a VM to call the agent at its next bytecode, where the whole Lua API may be used. LuaJIT lets a signal
 * handler set a hook; agent/instruments/safe_point.c is that hook,
 * and puts the host's own back. Async-signal-safe. */
#pragma once

#include "agent/sampler/vm_table.h"
#include "inspect/memory/reader.h"
#include "inspect/walk/stack.h"

/* For a thread that is running the VM of `entry`, and is not changing its hooks. */
void safe_point_request(const struct host_lua *lua, struct vm_entry *entry, lua_State *state);

/* Call it after each walk of the thread that was interrupted at `pc`. It writes nothing unless an instrument
 * is wanted that the sampled VM still lacks. */
void safe_point_request_if_needed(const struct stack *stack, vm_address pc, struct reader *reader);
