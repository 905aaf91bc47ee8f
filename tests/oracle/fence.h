/* A heap in which every block has pages of its own, and a freed block can never be read again. */
#pragma once

#include <lua.h>

/* For the blocks that the VM allocates from now on. */
void fence_install(lua_State *thread);
