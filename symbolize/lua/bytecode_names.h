/* Names for values, from the bytecode that makes and stores them. */
#pragma once

#include "symbolize/lua/name_text.h"
#include "symbolize/lua/prototype.h"

/* What `slot` holds just before the instruction at `position`: `ffi.C.div`. */
struct name name_of_slot(const struct prototype *prototype, uint32_t slot, uint32_t position);

/* Where the function or table goes that the instruction at `position` makes: `M.parse`. */
struct name name_of_destination(const struct prototype *prototype, uint32_t position);
