/* The zones of a VM's coroutines. Traces call these through the FFI, so they use no Lua API: they find the
 * running coroutine themselves. */
#pragma once

#include "contract/zones.h"

void zone_table_init(struct zone_table *table, const struct vm_build *build, vm_address global);
/* The other functions may still be called, and do nothing. */
void zone_table_deinit(struct zone_table *table);

/* Returns the depth before the push. */
int32_t zone_table_push(struct zone_table *table, const char *name, size_t length);
void zone_table_pop(struct zone_table *table);
void zone_table_pop_to(struct zone_table *table, int32_t depth);
