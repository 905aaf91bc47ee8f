#include "cli/heap/growth.h"

#include "cli/heap/holder_rows.h"

#include <stdlib.h>
#include <string.h>

/* Garbage comes and goes with the collector's cycle, so its change says nothing. */
static json_t *change_json(uint64_t before, uint64_t after, uint64_t whole, bool is_noise)
{
    return json_pack("{s:o, s:o, s:f, s:b}", "old", json_count(before), "new", json_count(after),
                     "change_percent", 100 * ((double)after - (double)before) / (double)whole, "noise",
                     is_noise);
}

json_t *growth_rows(struct profile *before, struct profile *after, double scale)
{
    struct holders holders = {0};
    holders_find(&holders, before, after);
    json_t *rows = json_array();
    for (uint32_t i = 1; i < holders.paths.count; i++) {
        const struct holder_path *path = &holders.paths.items[i];
        const struct path_facts *old = &path->sides[0], *now = &path->sides[1];
        uint64_t bytes = (uint64_t)(scale * (double)now->bytes), whole = before->totals.weight;
        if (!path->is_holder || bytes == old->bytes)
            continue;
        bool is_garbage = strcmp(path->frame->label, "[garbage]") == 0;
        json_t *row = holder_row(&holders, i, now->total_bytes ? 1 : 0);
        json_object_set_new(row, "self", change_json(old->bytes, bytes, whole, is_garbage));
        json_object_set_new(
            row, "total",
            change_json(old->total_bytes, (uint64_t)(scale * (double)now->total_bytes), whole, is_garbage));
        json_object_set_new(row, "entries",
                            json_pack("{s:o, s:o}", "old", json_count(holder_entries(old)), "new",
                                      json_count(holder_entries(now))));
        row_set_count(row, "is_held", !is_garbage);
        row_set_count(row, "size", bytes > old->bytes ? bytes - old->bytes : old->bytes - bytes);
        json_array_append_new(rows, row);
    }
    sort_rows(rows, "is_held", "size");
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_object_del(json_array_get(rows, i), "is_held");
        json_object_del(json_array_get(rows, i), "size");
    }
    holders_deinit(&holders);
    return rows;
}

double held_growth_percent(const json_t *rows)
{
    double percent = 0;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *self = json_object_get(json_array_get(rows, i), "self");
        percent += row_flag(self, "noise") ? 0 : row_real(self, "change_percent");
    }
    return percent;
}

static struct short_text format_change(uint64_t before, uint64_t after, struct short_text (*format)(uint64_t))
{
    struct short_text text;
    snprintf(text.text, sizeof text.text, "%c%.40s", after < before ? '-' : '+',
             format(after < before ? before - after : after - before).text);
    return text;
}

static void print_total(const struct screen *screen, enum style style, const char *what, uint64_t before,
                        uint64_t after)
{
    screen_paragraph(screen, style, 0, "%s: from %s to %s (%s)", what, format_bytes(before).text,
                     format_bytes(after).text, format_change(before, after, format_bytes).text);
}

static void add_row(struct table *table, const json_t *row)
{
    const json_t *self = json_object_get(row, "self"), *entries = json_object_get(row, "entries");
    uint64_t old = row_count(self, "old"), now = row_count(self, "new");
    enum style style = row_flag(self, "noise") ? STYLE_DIM : now > old ? STYLE_RED : STYLE_GREEN;
    table_cell(table, style, "%s", format_change(old, now, format_bytes).text);
    table_text(table, old ? format_bytes(old).text : "-");
    table_text(table, now ? format_bytes(now).text : "-");
    old = row_count(entries, "old");
    now = row_count(entries, "new");
    table_text(table, old == now ? "" : format_change(old, now, format_count).text);
    holder_cells(table, row, 4);
}

void print_growth(const struct profile *before, const struct profile *after, const json_t *rows, size_t limit)
{
    struct screen screen;
    screen_open(&screen);
    print_total(&screen, STYLE_BOLD, "Lua heap", before->totals.weight, after->totals.weight);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *self = json_object_get(json_array_get(rows, i), "self");
        if (row_flag(self, "noise"))
            print_total(&screen, STYLE_PLAIN, "Garbage in that", row_count(self, "old"),
                        row_count(self, "new"));
    }
    struct process_bytes old = process_bytes_of(before), now = process_bytes_of(after);
    if (old.is_known && now.is_known)
        print_total(&screen, STYLE_PLAIN, "Not Lua heap", old.other, now.other);
    fputc('\n', screen.out);
    struct report report = {.screen = &screen, .limit = limit};
    struct table table = {0};
    table_columns(&table, ">Change|>Old|>New|>Entries|Holder|Defined");
    for (size_t i = 0; i < report_row_count(&report, rows); i++)
        add_row(&table, json_array_get(rows, i));
    report_finish_table(&report, &table, rows);
    if (!json_array_size(rows))
        screen_paragraph(&screen, STYLE_PLAIN, 0, "No holder has changed.");
    screen_close(&screen);
}
