#include "cli/terminal/table.h"

#include "cli/terminal/text.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum {
    GAP = 2,
    NOTE_INDENT = 2,
    LEAST_TEXT_WIDTH = 8,
    READABLE_TEXT_WIDTH = 20,
    /* Without a terminal nothing is shortened, and a longer cell pushes the rest of its row along. */
    MOST_PADDED_WIDTH = 72,
};

void table_columns(struct table *table, const char *titles)
{
    for (;; titles++) {
        *ARRAY_PUSH(table->is_optional) = *titles == '?';
        titles += *titles == '?';
        bool is_number = *titles == '>';
        table->ends_in_prose = *titles == '~';
        titles += is_number || table->ends_in_prose;
        size_t length = strcspn(titles, "|");
        *ARRAY_PUSH(table->is_number) = is_number;
        *ARRAY_PUSH(table->cells) =
            (struct table_cell){.text = copy_bytes(titles, length), .style = STYLE_BOLD};
        titles += length;
        if (!*titles)
            return;
    }
}

void table_cell(struct table *table, enum style style, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    char *text = format_text_list(format, values);
    va_end(values);
    *ARRAY_PUSH(table->cells) = (struct table_cell){.text = text, .style = style};
}

void table_text(struct table *table, const char *text)
{
    *ARRAY_PUSH(table->cells) = (struct table_cell){.text = copy_text(text)};
}

void table_note(struct table *table, size_t column, const char *text)
{
    if (*text)
        table->cells.items[table->cells.count - table->is_number.count + column].note = copy_text(text);
}

static size_t natural_width(const struct table *table, size_t column)
{
    size_t width = 0;
    for (size_t i = column + table->is_number.count; i < table->cells.count; i += table->is_number.count) {
        size_t cell = text_width(table->cells.items[i].text);
        width = cell > width ? cell : width;
    }
    size_t title = text_width(table->cells.items[column].text);
    return width && title > width ? title : width;
}

static size_t total_width(const struct table *table, const size_t *widths)
{
    size_t total = 0;
    for (size_t column = 0; column < table->is_number.count; column++)
        total += widths[column] ? widths[column] + (total ? GAP : 0) : 0;
    return total;
}

/* It becomes a note at the first text column. */
static void move_prose_under(struct table *table, size_t *widths)
{
    size_t columns = table->is_number.count;
    size_t first_text = 0;
    while (table->is_number.items[first_text])
        first_text++;
    for (struct table_cell *row = table->cells.items + columns;
         row + columns <= table->cells.items + table->cells.count; row += columns) {
        if (!row[first_text].note && *row[columns - 1].text)
            row[first_text].note = copy_text(row[columns - 1].text);
    }
    widths[columns - 1] = 0;
}

static size_t readable_width(const struct table *table, const size_t *widths)
{
    size_t total = total_width(table, widths);
    for (size_t column = 0; column < table->is_number.count; column++) {
        if (!table->is_number.items[column] && widths[column] > READABLE_TEXT_WIDTH)
            total -= widths[column] - READABLE_TEXT_WIDTH;
    }
    return total;
}

static void fit(struct table *table, size_t *widths, size_t limit)
{
    if (table->ends_in_prose && total_width(table, widths) > limit)
        move_prose_under(table, widths);
    for (size_t column = 0; column < table->is_number.count; column++) {
        if (table->is_optional.items[column] && readable_width(table, widths) > limit)
            widths[column] = 0;
    }
    for (size_t total = total_width(table, widths); total > limit; total--) {
        size_t *widest = NULL;
        for (size_t column = 0; column < table->is_number.count; column++) {
            if (!table->is_number.items[column] && (!widest || widths[column] >= *widest))
                widest = &widths[column];
        }
        if (!widest || *widest <= LEAST_TEXT_WIDTH)
            return;
        --*widest;
    }
}

static void print_row(const struct table *table, const struct table_cell *row, const size_t *widths,
                      const struct screen *screen)
{
    size_t owed = 0; /* spaces, held back so that no line ends in any */
    for (size_t column = 0; column < table->is_number.count; column++) {
        if (!widths[column])
            continue;
        char *text =
            screen->width ? text_shortened(row[column].text, widths[column]) : copy_text(row[column].text);
        size_t width = text_width(text);
        size_t padding = widths[column] > width ? widths[column] - width : 0;
        bool is_number = table->is_number.items[column];
        owed += is_number ? padding : 0;
        if (*text) {
            fprintf(screen->out, "%*s", (int)owed, "");
            screen_print(screen, row[column].style, "%s", text);
            owed = 0;
        }
        owed += GAP + (is_number ? 0 : padding);
        free(text);
    }
    fputc('\n', screen->out);
}

static void print_notes(const struct table *table, const struct table_cell *row, const size_t *widths,
                        const struct screen *screen)
{
    for (size_t column = 0, indent = NOTE_INDENT; column < table->is_number.count; column++) {
        if (row[column].note) {
            fprintf(screen->out, "%*s", (int)indent, "");
            screen_continue(screen, table->ends_in_prose ? STYLE_PLAIN : STYLE_DIM, indent, row[column].note);
        }
        indent += widths[column] ? widths[column] + GAP : 0;
    }
}

void table_finish(struct table *table, const struct screen *screen)
{
    size_t columns = table->is_number.count;
    size_t *widths = allocate(columns, sizeof *widths);
    for (size_t column = 0; column < columns; column++) {
        size_t most = screen->width ? screen->width : MOST_PADDED_WIDTH;
        size_t width = natural_width(table, column);
        widths[column] = width < most ? width : most;
    }
    if (screen->width)
        fit(table, widths, screen->width);
    for (size_t first = 0; table->cells.count > columns && first + columns <= table->cells.count;
         first += columns) {
        print_row(table, &table->cells.items[first], widths, screen);
        print_notes(table, &table->cells.items[first], widths, screen);
    }

    for (size_t i = 0; i < table->cells.count; i++) {
        free(table->cells.items[i].text);
        free(table->cells.items[i].note);
    }
    free(table->cells.items);
    free(table->is_number.items);
    free(table->is_optional.items);
    free(widths);
    *table = (struct table){0};
}
