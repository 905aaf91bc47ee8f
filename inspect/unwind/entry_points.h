/* The functions of the privately loaded libunwind. */
#pragma once

#include <libunwind.h>

#include "inspect/unwind/library.h"

struct unwind_entry_points {
    unw_addr_space_t space; /* NULL until the library is loaded */
    const struct unwind_guard *guard;
    int (*init_remote)(unw_cursor_t *cursor, unw_addr_space_t space, void *argument);
    unw_accessors_t *(*get_accessors)(
        unw_addr_space_t space); /* sets the library up, if that is still to do */
    int (*step)(unw_cursor_t *cursor);
    int (*get_reg)(unw_cursor_t *cursor, unw_regnum_t number, unw_word_t *value);
    int (*search_table)(unw_addr_space_t space, unw_word_t pc, unw_dyn_info_t *table, unw_proc_info_t *out,
                        int need_unwind_info, void *argument);
};

extern struct unwind_entry_points unwind_entry_points;
extern unw_accessors_t unwind_accessors;
