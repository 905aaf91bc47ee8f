/* A view of `report` computes rows as JSON, and prints those rows. So --json, the terminal and the page
 * cannot disagree. A new view is one file, one line here,
 * and one row in each table of cli/commands/report.c. */
#pragma once

#include "cli/profile/profile.h"
#include "cli/report/amounts.h"
#include "cli/report/rows.h"
#include "cli/terminal/table.h"

struct report {
    struct profile *profile;
    const char *value;    /* of the view's option */
    double least_percent; /* trees leave out what is smaller */
    size_t limit;         /* the most rows to print, or 0 */
    bool sort_by_total;
    bool is_unsaved;             /* no capture is left for another command to read */
    const struct screen *screen; /* for printing only */
};

struct report_view {
    /* Returns a list, or NULL having printed the error. */
    json_t *(*compute)(const struct report *report);
    void (*print)(const struct report *report, const json_t *rows);
};

extern const struct report_view summary_view;
extern const struct report_view functions_view;
extern const struct report_view lines_view;
extern const struct report_view states_view;
extern const struct report_view threads_view;
extern const struct report_view tree_view;
extern const struct report_view callers_view;
extern const struct report_view files_view;
extern const struct report_view zones_view;
extern const struct report_view waits_view;
extern const struct report_view stalls_view;
extern const struct report_view traces_view;
extern const struct report_view findings_view;
extern const struct report_view aborts_view;

/* The option behind `limit`. */
#define LIMIT_OPTION(sentence)                                                                               \
    {                                                                                                        \
        .name = "limit", .letter = 'n', .type = OPTION_INTEGER, .value_name = "ROWS", .minimum = 1,          \
        .maximum = 1e9, .help = (sentence)                                                                   \
    }

/* How many of `rows` to print. */
size_t report_row_count(const struct report *report, const json_t *rows);
/* Prints and frees the table, and says how many of `rows` the limit left out. */
void report_finish_table(const struct report *report, struct table *table, const json_t *rows);

/* Cells for a weight: its share of the profile; its time or bytes. */
void share_cell(struct table *table, const struct report *report, uint64_t weight);
void amount_cell(struct table *table, const struct report *report, uint64_t weight);
/* The title of the second: ">Time" or ">Bytes". */
const char *amount_title(const struct report *report);

/* For an object made by states_json():
 * a cell with what most of it ran as; a column for each group of states. */
void main_state_cell(struct table *table, const json_t *states);
void state_group_columns(struct table *table);
void state_group_cells(struct table *table, const json_t *states);

/* The parts of the default report that `top` shows too. `rows` are those of functions_view. */
void print_summary(const struct report *report, const json_t *rows);
void print_state_shares(const struct report *report);
void print_hottest(const struct report *report, const json_t *rows, size_t count);

/* The first rows of waits_view. Returns how many lines it took. */
size_t print_main_waits(const struct report *report);

/* Collapsed stacks go straight out, since they can be far larger than the profile. */
void print_collapsed(const struct profile *profile, FILE *out, bool as_json);
