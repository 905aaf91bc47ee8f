/* A jump to code that lies gigabytes away is slow: when LuaJIT is part of the executable, the way to the
 * agent and back alone adds 7% to a program that only allocates. So the two commonest cases of
 * allocation_sampler_call, a new block and a free of which neither is sampled, are copied next to LuaJIT. */
#pragma once

#include "agent/sampler/lua_api.h"
#include "contract/vm_layout.h"

/* Returns code just below `module_start` that passes those cases to `original` and all others to `wrapper`.
 * It stays for good. Returns `wrapper` itself if there is no room, or no leave to make code. */
lua_Alloc near_filter_create(vm_address module_start, lua_Alloc original, lua_Alloc wrapper);
