#include "cli/terminal/full_screen.h"

#include "base/allocate.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

/* The alternate screen, the cursor, and the wrapping of long lines. */
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\033[0m\033[?7h\033[?25h\033[?1049l"

static struct termios saved_modes;
static volatile sig_atomic_t is_entered, has_saved_modes;

/* Async-signal-safe. */
void full_screen_leave(void)
{
    if (!is_entered)
        return;
    is_entered = 0;
    if (has_saved_modes)
        tcsetattr(STDIN_FILENO, TCSAFLUSH, &saved_modes);
    (void)!write(STDOUT_FILENO, LEAVE, strlen(LEAVE));
}

static void leave_and_die(int signal_number)
{
    full_screen_leave();
    raise(signal_number);
}

static void guard_once(void)
{
    static const int fatal[] = {SIGSEGV, SIGBUS,  SIGABRT, SIGFPE,  SIGILL,
                                SIGUSR1, SIGUSR2, SIGALRM, SIGPIPE, SIGXCPU};
    static sig_atomic_t is_guarded;
    if (is_guarded++)
        return;
    atexit(full_screen_leave);
    for (size_t i = 0; i < COUNT_OF(fatal); i++)
        sigaction(fatal[i], &(struct sigaction){.sa_handler = leave_and_die, .sa_flags = (int)SA_RESETHAND},
                  NULL);
}

void full_screen_enter(void)
{
    guard_once();
    has_saved_modes = tcgetattr(STDIN_FILENO, &saved_modes) == 0;
    is_entered = 1;
    struct termios modes = saved_modes;
    modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    modes.c_cc[VMIN] = 1;
    modes.c_cc[VTIME] = 0;
    if (has_saved_modes)
        tcsetattr(STDIN_FILENO, TCSANOW, &modes);
    fputs(ENTER, stdout);
    fflush(stdout);
}

void full_screen_draw(const char *text, const char *last_line, size_t height)
{
    for (size_t row = 1; row < height; row++) {
        size_t length = strcspn(text, "\n");
        printf("\033[%zu;1H\033[K%.*s", row, (int)length, text);
        text += length + (text[length] != '\0');
    }
    printf("\033[0m\033[%zu;1H\033[K%s", height, last_line);
    fflush(stdout);
}

void full_screen_suspend(void)
{
    full_screen_leave();
    raise(SIGSTOP);
    full_screen_enter();
}
