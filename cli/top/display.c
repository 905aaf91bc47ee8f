#include "cli/top/display.h"

#include "cli/report/view.h"
#include "cli/terminal/full_screen.h"

#include <stdlib.h>

enum {
    HEADER_LINES = 4,
    OTHER_LINES = HEADER_LINES + 3, /* with the table's titles, its "more", and the keys */
};

static void print_functions(const struct report *report, const json_t *rows)
{
    struct report unlimited = *report;
    unlimited.limit = 0;
    print_hottest(&unlimited, rows, report->limit + 1);
}

static const struct {
    const char *title;
    const struct report_view *view;
    void (*print)(const struct report *report, const json_t *rows); /* in place of the view's own */
} views[] = {
    {"functions", &functions_view, print_functions},
    {"lines", &lines_view, NULL},
    {"tree", &tree_view, NULL},
    {"traces", &traces_view, NULL},
    {"aborts", &aborts_view, NULL},
    {"states", &states_view, NULL},
    {"threads", &threads_view, NULL},
    {"zones", &zones_view, NULL},
};

enum key_effect top_display_press(struct top_display *display, char key)
{
    switch (key) {
    case 'q':
        return KEY_QUIT;
    case '\t':
    case 'v':
        display->view = (display->view + 1) % COUNT_OF(views);
        return KEY_REDRAW;
    case 's':
        display->sorts_by_total = !display->sorts_by_total;
        return KEY_REDRAW;
    case ' ':
    case 'p':
        display->is_paused = !display->is_paused;
        return KEY_REDRAW;
    case 'a':
        display->shows_all = !display->shows_all;
        return KEY_REBUILD;
    case 'l':
        display->lua_only = !display->lua_only;
        return KEY_REBUILD;
    default:
        if (key >= '1' && (size_t)(key - '1') < COUNT_OF(views))
            display->view = (size_t)(key - '1');
        return KEY_REDRAW;
    }
}

static void print_tabs(const struct top_display *display, const struct screen *screen)
{
    for (size_t i = 0; i < COUNT_OF(views); i++) {
        if (i == display->view)
            screen_print(screen, STYLE_BOLD, "[%zu %s]", i + 1, views[i].title);
        else
            screen_print(screen, STYLE_DIM, " %zu %s", i + 1, views[i].title);
        fputs(i + 1 == display->view ? " " : "", screen->out);
    }
    fputc('\n', screen->out);
}

static void print_status(const struct top_display *display, const struct screen *screen,
                         const struct profile *profile)
{
    if (display->is_paused)
        screen_print(screen, STYLE_YELLOW, "Paused. ");
    if (profile && profile->totals.weight)
        fprintf(screen->out, "%s of %s", format_amount(profile, profile->totals.weight).text,
                measure_name(profile));
    else
        fputs("No samples", screen->out);
    if (display->shows_all)
        fputs(" since the start", screen->out);
    else
        fprintf(screen->out, " in the last %u s", display->window_seconds);
    fprintf(screen->out, ", by %s%s", display->sorts_by_total ? "total" : "self",
            display->lua_only ? ", Lua only" : "");
    if (profile && profile->counters.lost)
        screen_print(screen, STYLE_RED, ", %s lost", format_count(profile->counters.lost).text);
    fputc('\n', screen->out);
}

static void print_view(const struct top_display *display, const struct screen *screen,
                       struct profile *profile)
{
    struct report report = {.profile = profile,
                            .screen = screen,
                            .least_percent = 1,
                            .sort_by_total = display->sorts_by_total,
                            .limit = screen->height > OTHER_LINES ? screen->height - OTHER_LINES : 1};
    const struct report_view *view = views[display->view].view;
    print_state_shares(&report);
    fputc('\n', screen->out);
    json_t *rows = view->compute(&report);
    (views[display->view].print ? views[display->view].print : view->print)(&report, rows);
    json_decref(rows);
}

void top_display_draw(const struct top_display *display, struct profile *profile)
{
    char *text;
    size_t size;
    struct screen screen = {.out = open_memstream(&text, &size)};
    if (!screen.out)
        return;
    screen_measure(&screen);
    print_tabs(display, &screen);
    print_status(display, &screen, profile);
    if (profile && profile->totals.weight)
        print_view(display, &screen, profile);
    fclose(screen.out);
    full_screen_draw(text, "q quit  1-8/Tab view  s sort  p pause  a all/recent  l Lua only", screen.height);
    free(text);
}
