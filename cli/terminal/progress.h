/* A line on standard error that shows how far long work has come. It appears only on a terminal, and only
 * once the work has taken half a second. */
#pragma once

void progress_show(const char *activity, double fraction);
void progress_end(void);
