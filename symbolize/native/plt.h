/* The stubs through which a module calls other modules. They have no symbols of their own. */
#pragma once

#include "symbolize/native/symbol_table.h"

/* Adds to `stubs` a symbol for each, named as the function that it jumps to. `functions` are the module's
 * own, sorted, which name the stubs of its indirect functions. */
void plt_read(struct symbol_table *stubs, const struct elf_file *file, const struct symbol_table *functions);
