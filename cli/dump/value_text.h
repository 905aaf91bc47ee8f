/* Lua values as a person would write them: shortened, and with no terminal control characters. */
#pragma once

#include "inspect/memory/reader.h"

/* The caller frees it. */
char *value_text(struct reader *reader, const struct vm_layout *layout, uint64_t value);

/* As type() has it. */
const char *value_type_name(const struct vm_layout *layout, uint64_t value);
