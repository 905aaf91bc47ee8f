#include "cli/terminal/progress.h"

#include <stdbool.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static const double FIRST_DELAY = 0.5, INTERVAL = 0.1;

static double due; /* 0 while no work is under way */
static bool shown;

void progress_show(const char *activity, double fraction)
{
    struct timespec clock;
    clock_gettime(CLOCK_MONOTONIC, &clock);
    double now = (double)clock.tv_sec + (double)clock.tv_nsec / 1e9;
    if (due == 0)
        due = now + FIRST_DELAY;
    if (now < due)
        return;
    due = now + INTERVAL;
    shown = isatty(STDERR_FILENO);
    if (shown)
        fprintf(stderr, "\r%s: %.0f%%\033[K", activity, 100 * fraction);
}

void progress_end(void)
{
    if (shown)
        fputs("\r\033[K", stderr);
    shown = false;
    due = 0;
}
