/* A holder as JSON, and the parts of a table that the report and the diff share. */
#pragma once

#include "cli/heap/holders.h"
#include "cli/profile/process_bytes.h"
#include "cli/report/view.h"

/* Has "name", "path", "file", "line" and "is_rest";
 * and of that side, "also_held_by" and "entries_also_held_by". */
json_t *holder_row(const struct holders *holders, uint32_t holder, size_t side);

/* The last two cells of a row, "Holder|Defined", and the note under it. `column` is that of the first. */
void holder_cells(struct table *table, const json_t *row, size_t column);
