/* The default report of a heap: who holds it. */
#include "cli/heap/holder_rows.h"
#include "cli/heap/views.h"
#include "cli/report/titles.h"
#include "cli/terminal/text.h"

#include <stdlib.h>
#include <string.h>

enum {
    DEFAULT_ROWS = 15,
    /* A program's own data and libraries easily take this much. */
    USUAL_C_BYTES = 32 << 20
};

static json_t *compute(const struct report *report)
{
    struct holders holders = {0};
    holders_find(&holders, report->profile, NULL);
    json_t *rows = json_array();
    for (uint32_t i = 1; i < holders.paths.count; i++) {
        const struct path_facts *facts = &holders.paths.items[i].sides[0];
        if (!holders.paths.items[i].is_holder || !facts->bytes)
            continue;
        json_t *row = holder_row(&holders, i, 0);
        row_set_count(row, "bytes", facts->bytes);
        row_set_count(row, "objects", facts->objects);
        row_set_count(row, "entries", holder_entries(facts));
        json_array_append_new(rows, row);
    }
    sort_rows(rows, "bytes", NULL);
    holders_deinit(&holders);
    return rows;
}

static void print_process_bytes(const struct report *report, const struct process_bytes *bytes)
{
    if (!bytes->is_known)
        return;
    char *shared = bytes->shared ? format_text(", and %s of shared memory", format_bytes(bytes->shared).text)
                                 : copy_text("");
    screen_paragraph(report->screen, STYLE_PLAIN, 0, "Not Lua heap: %s (%s of the process)%s",
                     format_bytes(bytes->other).text,
                     format_percent(bytes->other, bytes->other + bytes->lua).text, shared);
    free(shared);
    if (bytes->other > bytes->lua && bytes->other > USUAL_C_BYTES)
        screen_paragraph(
            report->screen, STYLE_YELLOW, 0,
            "Most of the memory is not Lua's. C code has it (a library, or malloc through the FFI), or "
            "an allocator keeps it from an earlier peak.");
}

static void explain_garbage(const struct report *report, const json_t *largest)
{
    if (strcmp(row_text(largest, "name"), "[garbage]") == 0 &&
        row_count(largest, "bytes") > report->profile->totals.weight / 2)
        screen_paragraph(report->screen, STYLE_YELLOW, 0,
                         "Most of the heap is garbage, which nothing holds. If a script has returned by now, "
                         "that includes what its local variables held: end it with os.exit() to see those.");
}

void print_holders(const struct report *report, const json_t *rows)
{
    const struct profile_totals *totals = &report->profile->totals;
    struct process_bytes bytes = process_bytes_of(report->profile);
    uint64_t objects = 0;
    for (size_t i = 0; i < json_array_size(rows); i++)
        objects += row_count(json_array_get(rows, i), "objects");
    char *part =
        totals->weight == totals->unfiltered_weight
            ? format_text(" and %u VM%s", bytes.vm_count, plural(bytes.vm_count))
            : format_text(" (%s of all)", format_percent(totals->weight, totals->unfiltered_weight).text);
    screen_paragraph(report->screen, STYLE_PLAIN, 0, "%s of Lua heap, in %s object%s%s",
                     format_bytes(totals->weight).text, format_count(objects).text, plural(objects), part);
    free(part);
    print_process_bytes(report, &bytes);
    explain_garbage(report, json_array_get(rows, 0));
    fputc('\n', report->screen->out);

    struct report limited = *report;
    limited.limit = report->limit ? report->limit : DEFAULT_ROWS;
    struct table table = {0};
    table_columns(&table, ">Share|>Bytes|>Entries|Holder|Defined");
    for (size_t i = 0; i < report_row_count(&limited, rows); i++) {
        const json_t *row = json_array_get(rows, i);
        share_cell(&table, report, row_count(row, "bytes"));
        amount_cell(&table, report, row_count(row, "bytes"));
        table_text(&table, row_count(row, "entries") ? format_count(row_count(row, "entries")).text : "");
        holder_cells(&table, row, 3);
    }
    report_finish_table(&limited, &table, rows);
}

static void print(const struct report *report, const json_t *rows)
{
    const struct screen *screen = report->screen;
    char *title = profile_title(report->profile);
    char *shortened = text_shortened(title, screen->width ? screen->width : 100);
    screen_print(screen, STYLE_BOLD, "%s", shortened);
    fputc('\n', screen->out);
    free(shortened);
    free(title);
    print_holders(report, rows);
    fputc('\n', screen->out);
    screen_paragraph(screen, STYLE_DIM, 0, "Each object counts once. [garbage] goes at the next collection.");
    screen_paragraph(screen, STYLE_DIM, 0,
                     "More: ljprof report --by type, --tree; ljprof view; ljprof diff OLD NEW");
}

const struct report_view holders_view = {compute, print};
