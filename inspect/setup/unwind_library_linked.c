/* For release builds, which must not depend on a shared libunwind. The agent's version script
 * hides this copy. */
#include <stddef.h>

#include "inspect/unwind/entry_points.h"

/* libunwind exports this function, but does not declare it. */
#define search_unwind_table UNW_OBJ(dwarf_search_unwind_table)
int search_unwind_table(unw_addr_space_t space, unw_word_t pc, unw_dyn_info_t *table, unw_proc_info_t *out,
                        int need_unwind_info, void *argument);

const char *unwind_library_load(const struct unwind_guard *guard)
{
    if (!unwind_entry_points.space)
        unwind_entry_points =
            (struct unwind_entry_points){.space = unw_create_addr_space(&unwind_accessors, 0),
                                         .guard = guard,
                                         .init_remote = unw_init_remote,
                                         .get_accessors = unw_get_accessors,
                                         .step = unw_step,
                                         .get_reg = unw_get_reg,
                                         .search_table = search_unwind_table};
    return unwind_entry_points.space ? NULL : "libunwind could not be set up: out of memory";
}
