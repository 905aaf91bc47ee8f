#pragma once

#include "symbolize/native/symbol_table.h"

/* Adds the exported functions, as the loader finds them: for a file that has no sections. */
void dynamic_symbols_read(struct symbol_table *table, const struct elf_file *file);
