/* Names for values, from the bytecode that makes and stores them. */
#pragma once

#include "symbolize/lua/name_text.h"
#include "symbolize/lua/prototype.h"

/* The name of the place that stores the function or table created at `position`: `M.parse`. */
struct name name_of_destination(const struct prototype *prototype, uint32_t position);

/* If that function is an argument of a call, its name after that call: `router.get("/orders")`. */
struct name name_of_call_taking(const struct prototype *prototype, uint32_t position);
