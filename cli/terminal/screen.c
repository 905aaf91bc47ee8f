#include "cli/terminal/screen.h"

#include "cli/support/environment.h"
#include "cli/support/shell_status.h"
#include "cli/terminal/text.h"

#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    DEFAULT_WIDTH = 80,
    DEFAULT_HEIGHT = 24,
    MAX_PARAGRAPH_WIDTH = 100,
};

static bool terminal_is_dumb(void)
{
    const char *terminal = getenv("TERM");
    return terminal && strcmp(terminal, "dumb") == 0;
}

void screen_measure(struct screen *screen)
{
    struct winsize size = {0};
    if (!isatty(STDOUT_FILENO))
        return;
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    screen->width = size.ws_col ? size.ws_col : DEFAULT_WIDTH;
    screen->height = size.ws_row ? size.ws_row : DEFAULT_HEIGHT;
    screen->has_colour = !environment_value("NO_COLOR") && !terminal_is_dumb();
}

void screen_open(struct screen *screen)
{
    *screen = (struct screen){0};
    screen_measure(screen);
    if (screen->height)
        screen->out = open_memstream(&screen->held, &screen->held_size);
    if (!screen->out)
        screen->out = stdout;
}

/* Returns false if the text is still to be shown. */
static bool page(const struct screen *screen)
{
    const char *pager = getenv("PAGER");
    if ((pager && !*pager) || terminal_is_dumb())
        return false;
    setenv("LESS", "FRX", false);
    fflush(stdout);
    FILE *pipe =
        popen(pager ? pager : "exec less 2>/dev/null", "w"); /* NOLINT(cert-env33-c): PAGER is shell */
    if (!pipe)
        return false;
    /* The pager owns the terminal until it ends, whatever is pressed. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGINT, SIG_IGN);
    fwrite(screen->held, 1, screen->held_size, pipe);
    fflush(pipe);
    int status = shell_status(pclose(pipe));
    return status != EXIT_NOT_RUNNABLE && status != EXIT_NOT_FOUND;
}

void screen_close(struct screen *screen)
{
    if (screen->out == stdout)
        return;
    fclose(screen->out);
    if (count_lines(screen->held) < screen->height || !page(screen))
        fwrite(screen->held, 1, screen->held_size, stdout);
    free(screen->held);
}

static void begin_style(const struct screen *screen, enum style style)
{
    static const char *const codes[] = {"0", "1", "2", "31", "32", "33", "34", "35", "36"};
    if (screen->has_colour && style != STYLE_PLAIN)
        fprintf(screen->out, "\033[%sm", codes[style]);
}

static void end_style(const struct screen *screen, enum style style)
{
    if (screen->has_colour && style != STYLE_PLAIN)
        fputs("\033[0m", screen->out);
}

void screen_print(const struct screen *screen, enum style style, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    begin_style(screen, style);
    vfprintf(screen->out, format, values);
    end_style(screen, style);
    va_end(values);
}

static void print_styled_wrapped(const struct screen *screen, enum style style, const char *text,
                                 size_t column, size_t indent)
{
    bool narrow = screen->width && screen->width < MAX_PARAGRAPH_WIDTH;
    begin_style(screen, style);
    print_wrapped(screen->out, text, column, indent, narrow ? screen->width : MAX_PARAGRAPH_WIDTH);
    end_style(screen, style);
}

void screen_continue(const struct screen *screen, enum style style, size_t column, const char *text)
{
    print_styled_wrapped(screen, style, text, column, column);
}

void screen_paragraph(const struct screen *screen, enum style style, size_t indent, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    char *text = format_text_list(format, values);
    va_end(values);
    print_styled_wrapped(screen, style, text, 0, indent);
    free(text);
}
