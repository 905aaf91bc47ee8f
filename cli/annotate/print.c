#include "cli/annotate/annotation.h"
#include "cli/report/amounts.h"
#include "cli/report/rows.h"

#include <inttypes.h>
#include <string.h>

enum {
    ALWAYS_SHOWN_ROWS = 120, /* a listing this short is never folded */
    CONTEXT_ROWS = 6,
    HOTTEST_LINES = 5,
    HOT_PERCENT = 5,
    COLUMN_WIDTH = 8,
    INSTRUCTION_WIDTH = 40,
};

struct printer {
    const struct screen *screen;
    FILE *out;
    const struct profile *profile;
    bool whole;
    int columns; /* of shares, at the start of each row */
};

static struct short_text share(const struct printer *printer, uint64_t weight)
{
    return format_percent(weight, printer->profile->totals.weight);
}

static void print_share(const struct printer *printer, uint64_t weight)
{
    bool is_hot = percent_of(weight, printer->profile->totals.weight) >= HOT_PERCENT;
    screen_print(printer->screen, is_hot ? STYLE_BOLD : STYLE_PLAIN, "%*s", COLUMN_WIDTH,
                 weight ? share(printer, weight).text : "");
}

static void print_margin(const struct printer *printer)
{
    fprintf(printer->out, "%*s", printer->columns * COLUMN_WIDTH, "");
}

static void print_titles(const struct printer *printer, const char *titles)
{
    screen_print(printer->screen, STYLE_DIM, "\n%s\n", titles);
}

static bool is_near_samples(const json_t *rows, size_t index)
{
    for (size_t i = index < CONTEXT_ROWS ? 0 : index - CONTEXT_ROWS; i <= index + CONTEXT_ROWS; i++)
        if (row_count(json_array_get(rows, i), "total"))
            return true;
    return false;
}

/* Stands in for the rows from `index` on that are far from any sample, and returns their number. */
static size_t fold(const struct printer *printer, const json_t *rows, size_t index, const char *what)
{
    size_t count = 0, size = json_array_size(rows);
    while (!printer->whole && size > ALWAYS_SHOWN_ROWS && index + count < size &&
           !is_near_samples(rows, index + count))
        count++;
    if (count < 2)
        return 0;
    print_margin(printer);
    screen_print(printer->screen, STYLE_DIM, "  ... %zu %s without samples (--all shows them)\n", count,
                 what);
    return count;
}

static void print_states(const struct printer *printer, const json_t *row)
{
    const json_t *states = json_object_get(row, "states");
    uint64_t compiled = row_count(states, "trace"), interpreted = row_count(states, "interpreter");
    print_share(printer, row_count(row, "total"));
    print_share(printer, compiled);
    print_share(printer, interpreted);
    print_share(printer, row_count(row, "samples") - compiled - interpreted);
}

static void print_lua_line(const struct printer *printer, const json_t *row)
{
    const json_t *bytecode = json_object_get(row, "bytecode");
    const char *text = row_text(row, "text");
    print_states(printer, row);
    if (row_count(row, "line"))
        fprintf(printer->out, "  %5" PRIu64 "%s%s\n", row_count(row, "line"), *text ? "  " : "", text);
    else
        fprintf(printer->out, "  %5s  (the line is not known)\n", "?");
    for (size_t i = 0; i < json_array_size(bytecode); i++) {
        const json_t *instruction = json_array_get(bytecode, i);
        print_states(printer, instruction);
        screen_print(printer->screen, STYLE_DIM, "%13s%04" PRIu64 "  %s\n", "",
                     row_count(instruction, "position"), row_text(instruction, "text"));
    }
}

static void print_lua(const struct printer *printer, const json_t *annotation)
{
    const json_t *rows = json_object_get(annotation, "lines");
    print_titles(printer, "   Total   Trace  Interp   Other   Line");
    for (size_t i = 0; i < json_array_size(rows);) {
        size_t folded = fold(printer, rows, i, "lines");
        if (!folded)
            print_lua_line(printer, json_array_get(rows, i));
        i += folded ? folded : 1;
    }
}

static void print_own_and_total(const struct printer *printer, const json_t *row)
{
    print_share(printer, row_count(row, "total"));
    print_share(printer, row_count(row, "samples"));
}

/* "app.lua:12 in M.parse:  x = x + 1" */
static void print_frame(const struct printer *printer, enum style style, const json_t *frame)
{
    const char *file = row_text(frame, "file"), *function = row_text(frame, "function");
    const char *text = row_text(frame, "text") + strspn(row_text(frame, "text"), " ");
    if (strchr(file, '/'))
        file = strrchr(file, '/') + 1;
    if (row_count(frame, "line"))
        screen_print(printer->screen, style, "%s:%" PRIu64 "%s%s%s%s\n", file, row_count(frame, "line"),
                     *function ? " in " : "", function, *text ? ":  " : "", text);
    else
        screen_print(printer->screen, style, "%s%s\n", function, *file ? " (the line is not known)" : "");
}

/* Prints the frames that differ from those of the instruction before, each inlined one a step further in. */
static void print_new_frames(const struct printer *printer, const json_t *frames, const json_t *before)
{
    size_t count = json_array_size(frames), depth = 0;
    if (json_equal(frames, before))
        return;
    while (depth + 1 < count && json_equal(json_array_get(frames, depth), json_array_get(before, depth)))
        depth++;
    for (; depth < count; depth++) {
        print_margin(printer);
        fprintf(printer->out, "  ; %*s", (int)(2 * depth), "");
        print_frame(printer, STYLE_CYAN, json_array_get(frames, depth));
    }
}

static void print_instruction(const struct printer *printer, const json_t *annotation, const json_t *row,
                              const json_t *frames_before)
{
    const char *target = row_text(row, "target");
    bool starts_loop = json_equal(json_object_get(annotation, "loop_offset"), json_object_get(row, "offset"));
    if (starts_loop) {
        print_margin(printer);
        screen_print(printer->screen, STYLE_BOLD, "  loop:\n");
    }
    print_new_frames(printer, json_object_get(row, "frames"), starts_loop ? NULL : frames_before);
    print_own_and_total(printer, row);
    fprintf(printer->out, "    %s  %-*s%s%s\n", row_text(row, "address") + strlen("0x"),
            *target ? INSTRUCTION_WIDTH - 1 : 0, row_text(row, "text"), *target ? " -> " : "", target);
}

static void print_summary(const struct printer *printer, const json_t *annotation)
{
    const json_t *lines = json_object_get(annotation, "lines"), *exits = json_object_get(annotation, "exits");
    if (json_array_size(lines))
        print_titles(printer, "   Total    Self  Hottest lines");
    for (size_t i = 0; i < json_array_size(lines) && i < HOTTEST_LINES; i++) {
        print_own_and_total(printer, json_array_get(lines, i));
        fprintf(printer->out, "  ");
        print_frame(printer, STYLE_PLAIN, json_array_get(lines, i));
    }
    if (json_array_size(exits))
        print_titles(printer, "   Total          Leaving the trace");
    for (size_t i = 0; i < json_array_size(exits); i++) {
        const json_t *exit = json_array_get(exits, i);
        print_own_and_total(printer, exit);
        if (json_is_null(json_object_get(exit, "exit")))
            fprintf(printer->out, "  an exit that is not known\n");
        else
            fprintf(printer->out, "  exit %" PRIu64 "\n", row_count(exit, "exit"));
    }
}

static void print_code(const struct printer *printer, const json_t *annotation)
{
    const json_t *rows = json_object_get(annotation, "instructions"), *frames_before = NULL;
    print_summary(printer, annotation);
    if (json_array_size(rows))
        print_titles(printer, "   Total    Self  Machine code");
    for (size_t i = 0; i < json_array_size(rows);) {
        const json_t *row = json_array_get(rows, i);
        size_t folded = fold(printer, rows, i, "instructions");
        if (!folded)
            print_instruction(printer, annotation, row, frames_before);
        frames_before = folded ? NULL : json_object_get(row, "frames");
        i += folded ? folded : 1;
    }
}

void print_annotation(const struct screen *screen, const struct profile *profile, json_t *annotation,
                      bool whole)
{
    bool is_lua = strcmp(row_text(annotation, "kind"), "lua") == 0;
    struct printer printer = {
        .screen = screen, .out = screen->out, .profile = profile, .whole = whole, .columns = is_lua ? 4 : 2};
    const json_t *notes = json_object_get(annotation, "notes");
    screen_print(screen, STYLE_BOLD, "%s", row_text(annotation, "name"));
    if (json_object_get(annotation, "module"))
        fprintf(screen->out, " in %s", row_text(annotation, "module"));
    if (json_object_get(annotation, "pid") && profile->catalog.processes.count > 2)
        fprintf(screen->out, ", process %" PRIu64, row_count(annotation, "pid"));
    fprintf(screen->out, ": %s total, %s self\n", share(&printer, row_count(annotation, "total")).text,
            share(&printer, row_count(annotation, "samples")).text);
    for (size_t i = 0; i < json_array_size(notes); i++)
        screen_print(screen, STYLE_YELLOW, "Note: %s.\n", json_string_value(json_array_get(notes, i)));
    if (is_lua)
        print_lua(&printer, annotation);
    else
        print_code(&printer, annotation);
}
