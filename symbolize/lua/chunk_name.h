/* What a prototype's chunk name says about where it came from. */
#pragma once

#include "symbolize/lua/name_text.h"
#include "symbolize/lua/prototype.h"

enum {
    BYTECODE_MARK = 0x1b /* its first byte */
};

/* Short and on one line: "lib/json.lua", "stdin", `[string "local x = ..."]`. The caller frees it. */
char *chunk_label(const char *name);

/* The path as it was loaded, or NULL. */
const char *chunk_path(const char *name);

/* The module that it is likely to be, or no name for a chunk that is named by its source. */
struct name chunk_module(const char *name);

/* Whether the chunk name is the chunk's source, as far as can be told. */
bool chunk_name_is_source(const char *name);

/* Stripped bytecode does not record this, so for that it returns whether the prototype could
 * be a main chunk. */
bool is_main_chunk(const struct prototype *prototype);

/* "table.remove" for a builtin that LuaJIT writes in bytecode. No name for any other prototype. */
struct name bytecode_builtin_name(const struct prototype *prototype);
