#include "cli/terminal/progress.h"

#include "base/clock.h"

#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

static const uint64_t FIRST_DELAY = SECOND / 2, INTERVAL = SECOND / 10;

static uint64_t due; /* 0 while no work is under way */
static bool shown;

void progress_show(const char *activity, double fraction)
{
    uint64_t now = monotonic_now();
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
