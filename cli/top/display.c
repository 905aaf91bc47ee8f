#include "cli/top/display.h"

#include "cli/report/view.h"
#include "cli/terminal/full_screen.h"
#include "cli/terminal/text.h"

#include <stdlib.h>
#include <string.h>

enum {
    OTHER_LINES = 5, /* the states and a gap, the table's titles, its "more", and the keys */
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

static size_t width_of_titled_tabs(void)
{
    size_t width = strlen("[]");
    for (size_t i = 0; i < COUNT_OF(views); i++)
        width += strlen(" 1 ") + strlen(views[i].title);
    return width;
}

/* On a narrow screen only the chosen view has its title. */
static void print_tabs(const struct top_display *display, const struct screen *screen)
{
    bool has_room = width_of_titled_tabs() <= screen->width;
    for (size_t i = 0; i < COUNT_OF(views); i++) {
        fputs(i ? " " : "", screen->out);
        if (i == display->view)
            screen_print(screen, STYLE_BOLD, "[%zu %s]", i + 1, views[i].title);
        else
            screen_print(screen, STYLE_DIM, "%zu%s%s", i + 1, has_room ? " " : "",
                         has_room ? views[i].title : "");
    }
    fputc('\n', screen->out);
}

static void print_status(const struct top_display *display, const struct screen *screen,
                         const struct profile *profile)
{
    uint64_t lost = profile ? profile->counters.lost : 0;
    char *amount = profile && profile->totals.weight
                       ? format_text("%s of %s", format_amount(profile, profile->totals.weight).text,
                                     measure_name(profile))
                       : copy_text("No samples");
    char *span = display->shows_all ? copy_text("since the start")
                                    : format_text("in the last %u s", display->window_seconds);
    char *loss = lost ? format_text(", %s lost", format_count(lost).text) : copy_text("");
    enum style style = display->is_paused ? STYLE_YELLOW : lost ? STYLE_RED : STYLE_PLAIN;
    screen_paragraph(screen, style, 0, "%s%s %s, by %s%s%s", display->is_paused ? "Paused. " : "", amount,
                     span, display->sorts_by_total ? "total" : "self", display->lua_only ? ", Lua only" : "",
                     loss);
    free(loss);
    free(span);
    free(amount);
}

static const char *keys_line(size_t width)
{
    static const char all[] = "q quit  1-8/Tab view  s sort  p pause  a all/recent  l Lua only";
    return strlen(all) <= width ? all : "q quit  s sort  p pause  a all  l Lua";
}

static void print_view(const struct top_display *display, const struct screen *screen,
                       struct profile *profile, size_t header_lines)
{
    size_t taken = header_lines + OTHER_LINES;
    struct report report = {.profile = profile,
                            .screen = screen,
                            .least_percent = 1,
                            .sort_by_total = display->sorts_by_total,
                            .limit = screen->height > taken ? screen->height - taken : 1};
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
    if (profile && profile->totals.weight && fflush(screen.out) == 0)
        print_view(display, &screen, profile, count_lines(text));
    fclose(screen.out);
    full_screen_draw(text, keys_line(screen.width), screen.height);
    free(text);
}
