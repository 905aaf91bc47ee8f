/* The text file behind --layout, which scripts/ljprof-layout makes from a source tree.
 *
 *   # a comment
 *   format = 1
 *   thread.base = 32               a member of vm_layout: a number, or "absent"
 *   state.1 = c                    the state that ~vmstate stands for
 *   bytecode.51 = FNEW             likewise ir.N, builtin.N and trace_error.N
 *
 * Only `format` is required. */
#pragma once

#include <stddef.h>

#include "contract/vm_description.h"

enum {
    LAYOUT_NOT_GIVEN = -2,
    STATE_NOT_GIVEN = UINT8_MAX
};

/* Reads the file into `out`, where whatever it leaves out is empty or has one of the values above.
 * On failure `error` names the file, the line, the cause and the next step. Allocates nothing. */
bool layout_file_read(const char *path, struct vm_description *out, char *error, size_t error_size);

/* The same, but only checks the file. */
bool layout_file_check(const char *path, char *error, size_t error_size);

/* Copies all that a file gave. */
void layout_file_apply(const struct vm_description *given, struct vm_description *description);
