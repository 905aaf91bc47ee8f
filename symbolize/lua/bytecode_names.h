/* Names for values, from the bytecode that makes and stores them. */
#pragma once

#include "symbolize/lua/name_text.h"
#include "symbolize/lua/prototype.h"

/* Where the function or table goes that the instruction at `position` makes: `M.parse`. */
struct name name_of_destination(const struct prototype *prototype, uint32_t position);
