/* Takes the terminal over: keys come one at a time, and drawing goes to the alternate screen. The terminal
 * is put back on leaving, at exit, and on a signal that stops or crashes the process. */
#pragma once

#include <stddef.h>

void full_screen_enter(void);
void full_screen_leave(void);

/* Replaces the screen with the first lines of `text`, and `last_line` at its bottom. */
void full_screen_draw(const char *text, const char *last_line, size_t height);

/* Stops the process as Ctrl-Z asks, and takes the terminal again when it is continued. */
void full_screen_suspend(void);
