#include "base/clock.h"
#include "cli/commands/commands.h"
#include "cli/recorder/option_group.h"
#include "cli/recorder/own_recording.h"
#include "cli/report/view.h"
#include "cli/sources/choice.h"
#include "cli/terminal/full_screen.h"
#include "cli/terminal/message.h"
#include "cli/top/display.h"
#include "cli/top/recording.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

enum {
    TICKS_PER_SECOND = 2,
    MAX_WINDOW_SECONDS = 600,
    REMEMBERED_TICKS = MAX_WINDOW_SECONDS * TICKS_PER_SECOND + 1,
};

static const struct option_spec target_options[] = {
    {.name = "attach",
     .letter = 'p',
     .type = OPTION_INTEGER,
     .value_name = "PID",
     .minimum = 1,
     .maximum = INT32_MAX,
     .help = "Watch a running process and its descendants"},
    SAMPLER_OPTION,
    {0},
};

static const struct option_spec display_options[] = {
    {.name = "window",
     .type = OPTION_INTEGER,
     .value_name = "SECONDS",
     .minimum = 1,
     .maximum = MAX_WINDOW_SECONDS,
     .default_value = "5",
     .help = "How far back the table looks"},
    {0},
};

struct top {
    struct top_recording recording;
    struct top_display display;
    struct profile profile;
    struct selection selection;           /* until the profile takes it over */
    uint64_t positions[REMEMBERED_TICKS]; /* how far the capture had come at each tick */
    size_t tick;
    uint64_t found_at, read_at; /* when the capture appeared, and was last read */
    uint64_t asked_from;        /* --from */
    bool has_profile, was_quit, has_failed;
};

/* Ticks stop while top is paused, suspended or slow, so the clock bounds the window too. It allows for
 * the second by which a capture lags. */
static uint64_t earliest_time(const struct top *top)
{
    uint64_t age = top->read_at - top->found_at;
    uint64_t reach = (top->display.window_seconds + 1) * SECOND;
    return !top->display.shows_all && age > top->asked_from + reach ? age - reach : top->asked_from;
}

/* Builds the profile from the samples that came within the window. */
static void rebuild(struct top *top)
{
    size_t window = (size_t)top->display.window_seconds * TICKS_PER_SECOND;
    bool from_start = top->display.shows_all || top->tick < window;
    top->profile.selection.lua_only = top->display.lua_only;
    top->profile.selection.from = earliest_time(top);
    if (top->has_profile)
        top->has_failed = profile_rebuild(
            &top->profile, from_start ? 0 : top->positions[(top->tick - window) % REMEMBERED_TICKS]);
}

static void advance(struct top *top)
{
    top_recording_check(&top->recording);
    if (top->recording.capture < 0)
        return;
    if (!top->found_at)
        top->found_at = top->read_at = monotonic_now();
    if (top->display.is_paused)
        return;
    top->read_at = monotonic_now();
    if (!top->has_profile)
        top->has_failed = profile_load_descriptor(&top->profile, &top->selection, top->recording.capture);
    else
        top->has_failed = profile_read_more(&top->profile);
    top->has_profile = true;
    if (top->has_failed)
        return;
    top->positions[++top->tick % REMEMBERED_TICKS] = top->profile.files.items[0].loaded_size;
    rebuild(top);
}

/* Returns false at the end of the input. */
static bool read_keys(struct top *top)
{
    char keys[64];
    ssize_t count = read(STDIN_FILENO, keys, sizeof keys);
    /* What follows an escape is an arrow or a function key, not letters and digits. */
    for (ssize_t i = 0; i < count && keys[i] != '\033'; i++) {
        enum key_effect effect = top_display_press(&top->display, keys[i]);
        top->was_quit |= effect == KEY_QUIT;
        if (effect == KEY_REBUILD)
            rebuild(top);
    }
    return count > 0;
}

static void read_signal(struct top *top, int signals)
{
    struct signalfd_siginfo signal;
    if (read(signals, &signal, sizeof signal) != sizeof signal)
        return;
    if (signal.ssi_signo == SIGTSTP)
        full_screen_suspend();
    else if (signal.ssi_signo == SIGCHLD)
        top_recording_check(&top->recording);
    else if (signal.ssi_signo != SIGWINCH)
        top->was_quit = true;
}

static void watch(struct top *top, int signals, int timer)
{
    enum {
        KEYS,
        SIGNALS,
        TIMER,
        OUTPUT
    };
    struct pollfd watched[] = {
        {STDIN_FILENO, POLLIN, 0}, {signals, POLLIN, 0}, {timer, POLLIN, 0}, {-1, POLLIN, 0}};
    for (bool is_stale = true; top->recording.recorder && !top->was_quit && !top->has_failed;) {
        if (is_stale)
            top_display_draw(&top->display, top->has_profile ? &top->profile : NULL);
        watched[OUTPUT].fd = top->recording.output;
        if (poll(watched, COUNT_OF(watched), -1) < 0)
            continue;
        uint64_t ticks;
        if (watched[KEYS].revents && !read_keys(top))
            watched[KEYS].fd = -1;
        if (watched[SIGNALS].revents)
            read_signal(top, signals);
        if (watched[TIMER].revents && read(timer, &ticks, sizeof ticks) > 0)
            advance(top);
        if (watched[OUTPUT].revents)
            top_recording_read_output(&top->recording);
        is_stale = watched[KEYS].revents || watched[SIGNALS].revents || watched[TIMER].revents;
    }
}

static int watch_signals(void)
{
    static const int watched[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGWINCH, SIGCHLD};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(watched); i++)
        sigaddset(&set, watched[i]);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &set, NULL);
    return signalfd(-1, &set, SFD_CLOEXEC);
}

/* Leaves a report of the whole run on the terminal. An error that went to the alternate screen is
 * printed again here. */
static void print_whole_run(struct top *top)
{
    top->display.is_paused = false;
    top->display.shows_all = true;
    advance(top);
    if (!top->has_profile || top->has_failed || (!top->profile.totals.weight && top->recording.status))
        return;
    profile_print_warnings(&top->profile);
    struct screen screen = {.out = stdout};
    screen_measure(&screen);
    struct report report = {.profile = &top->profile, .is_unsaved = true, .screen = &screen};
    json_t *rows = functions_view.compute(&report);
    if (top->profile.totals.weight)
        print_summary(&report, rows);
    json_decref(rows);
}

static int run_top(struct top *top, const struct arguments *arguments)
{
    const struct timespec tick = {.tv_nsec = 1000000000 / TICKS_PER_SECOND};
    int signals = watch_signals();
    int timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    timerfd_settime(timer, 0, &(struct itimerspec){tick, tick}, NULL);
    bool started = top_recording_start(&top->recording, arguments);
    if (started) {
        full_screen_enter();
        watch(top, signals, timer);
        full_screen_leave();
        top_recording_stop(&top->recording);
        top_recording_print_output(&top->recording);
        if (top->was_quit)
            top->recording.status = EXIT_DONE;
        print_whole_run(top);
    }
    top_recording_deinit(&top->recording);
    close(timer);
    close(signals);
    return !started || top->has_failed ? EXIT_FAILED : top->recording.status;
}

static int run(const struct arguments *arguments)
{
    if (option_given(arguments, "attach") == (arguments->operand_count > 0))
        return usage_error(arguments, "top needs either a command or -p PID");
    if (!isatty(STDOUT_FILENO))
        return usage_error(arguments,
                           "top needs a terminal: in a script, use 'ljprof record' and 'ljprof report'");
    struct top *top = allocate(1, sizeof *top);
    int status = selection_init(&top->selection, arguments, SELECT_FOLD_INTERNALS | SELECT_NO_BYSTANDERS);
    top->display.window_seconds = (unsigned)option_number(arguments, "window");
    top->display.lua_only = top->selection.lua_only;
    top->asked_from = top->selection.from;
    if (status == EXIT_DONE)
        status = run_top(top, arguments);
    profile_deinit(&top->profile);
    selection_deinit(&top->selection);
    free(top);
    return status;
}

const struct command top_command = {
    .name = "top",
    .summary = "Show the report live, while a program runs",
    .usage = "[options] -- COMMAND...\n[options] -p PID",
    .description =
        "Shows the hottest functions of the last few seconds, live.\n\n"
        "Keys: 1 to 8 and Tab switch the view, s sorts by self or total, p pauses, a switches between the "
        "last seconds and the whole run, l hides native frames, and q quits.\n\n"
        "A command gets no input, and the end of its output is shown afterwards. Quitting ends a command "
        "that top started, and leaves a process given with -p running.",
    .groups = (const struct option_group[]){{.title = "Target", .options = target_options},
                                            {.title = "Recording", .options = recording_option_specs},
                                            {.title = "Display", .options = display_options},
                                            FILTERS_GROUP,
                                            {0}},
    .left_out = OWN_RECORDING_LEAVES_OUT,
    .examples = (const struct example[]){{"ljprof top -- luajit app.lua", "Watch a program"},
                                         {"ljprof top -p \"$(cat nginx.pid)\"",
                                          "Watch the workers of a running server"},
                                         {0}},
    .operands = OPERANDS_COMMAND,
    .run = run,
};
