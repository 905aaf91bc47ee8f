/* Aligned columns of printable text. On a terminal, the widest text columns are shortened until it fits. */
#pragma once

#include "base/allocate.h"
#include "cli/terminal/screen.h"

struct table_cell {
    char *text;
    enum style style;
    char *note;
};

struct table {
    ARRAY(struct table_cell) cells;
    ARRAY(bool) is_number, is_optional; /* by column */
    bool ends_in_prose;
};

/* Start with a zeroed table. `titles` has "|" between columns; ">" before a title marks a number column:
 * ">Self|>Total|Function". "~" marks a last column of prose, which goes under its row if there is no room.
 * A "?" before all that marks a column that gives way, from the left, before texts get too short to read.
 * Call it again for more columns, before the first cell. */
void table_columns(struct table *table, const char *titles);

/* Cells fill rows from left to right. */
void table_cell(struct table *table, enum style style, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void table_text(struct table *table, const char *text);

/* A line under the row that was just filled, which starts at a column and may run to the edge. */
void table_note(struct table *table, size_t column, const char *text);

/* Prints and frees the table. A column with only empty cells is left out. */
void table_finish(struct table *table, const struct screen *screen);
