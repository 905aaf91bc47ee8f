/* The zones of LuaJIT's own jit.zone module, which is an array of names in package.loaded.
 * Async-signal-safe. It only reads the VM. */
#pragma once

#include "agent/signal/zone_list.h"

void jit_zone_list(const struct vm_layout *layout, vm_address global, struct reader *reader,
                   struct zone_list *out);
