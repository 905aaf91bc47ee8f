/* Finds the line of a source text on which a variable or a field is defined. These return 0 for none. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The last `local` statement or list of parameters up to `last_line` that declares the name. */
uint32_t line_of_local(const char *text, size_t size, const char *name, uint32_t last_line);

/* The first assignment to a field or a global of that name, or its first place in a table's constructor. */
uint32_t line_of_field(const char *text, size_t size, const char *name);
