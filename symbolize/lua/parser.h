/* Parses Lua, with LuaJIT's extensions.
 * It runs nothing and builds no tree, and skips what it cannot parse. */
#pragma once

#include "symbolize/lua/outline.h"

/* Fills in the functions and the line count of an outline that has its text. */
void parse_outline(struct outline *outline);

/* The facts of one function of the outline, or with NULL those of its main chunk. Stripped bytecode has lost
 * the names of locals and upvalues, so for that the facts require none. */
struct text_facts parse_facts(const struct outline *outline, const struct outline_function *function,
                              bool is_stripped);
