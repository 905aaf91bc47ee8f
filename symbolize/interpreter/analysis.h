/* Works out from the interpreter's machine code where BASE and PC are at each of its instructions. */
#pragma once

#include <stdbool.h>

#include "contract/interpreter_map.h"

/* Trusts nothing in the description. Returns false if the code is not LuaJIT 2.1's interpreter. */
bool interpreter_analyse(const struct vm_description *description, struct interpreter_map *out);
