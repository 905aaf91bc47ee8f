#pragma once

#include "symbolize/core/core_target.h"
#include "symbolize/target/access.h"

/* `core` must outlive every user of the result. */
struct target_access core_access(struct core_target *core);
