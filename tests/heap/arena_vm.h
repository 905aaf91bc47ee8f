/* A real VM with an allocator of our own, all in one block at a fixed address. So a copy of that block is a
 * whole heap, which a test can take at any moment, damage, and read in another run. */
#pragma once

#include <lua.h>

#include "symbolize/heap/heap_paths.h"

enum {
    ARENA_ADDRESS = 0x10000000,
    ARENA_SIZE = 64 << 20
};

/* There is one at a time. It has the standard libraries. */
lua_State *arena_vm_open(void);
void arena_vm_close(lua_State *lua);

/* Ends the program if the code fails. */
void arena_vm_run(lua_State *lua, const char *code);

/* The part that has been handed out, in whole pages. Freed blocks are overwritten, and not used again. */
size_t arena_used(void);

const struct vm_layout *arena_layout(void);

/* Analyses `size` bytes, in whole pages, as the arena. */
void arena_find_paths(struct heap_paths *out, const uint8_t *bytes, size_t size, struct thread_words words);

/* Lua that leaves objects of every kind, alive and dead. */
extern const char EVERY_KIND_OF_OBJECT[];
