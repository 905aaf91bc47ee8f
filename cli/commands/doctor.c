#include "cli/commands/commands.h"
#include "cli/doctor/checks.h"
#include "cli/report/rows.h"
#include "cli/terminal/screen.h"
#include "cli/terminal/text.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum {
    TEXT_COLUMN = 19,
    MAX_WIDTH = 110
};

static size_t count_with(const json_t *checks, enum check_status status)
{
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(checks); i++)
        count += strcmp(row_text(json_array_get(checks, i), "status"), check_status_name(status)) == 0;
    return count;
}

static void print_check(const struct screen *screen, const json_t *check)
{
    const char *status = row_text(check, "status");
    const char *next_step = row_text(check, "next_step");
    size_t width = screen->width && screen->width < MAX_WIDTH ? screen->width : MAX_WIDTH;
    enum style style = strcmp(status, "ok") == 0        ? STYLE_GREEN
                       : strcmp(status, "warning") == 0 ? STYLE_YELLOW
                                                        : STYLE_RED;
    screen_print(screen, style, "%-8s ", status);
    screen_print(screen, STYLE_BOLD, "%-9s ", row_text(check, "name"));
    print_wrapped(screen->out, row_text(check, "summary"), TEXT_COLUMN, TEXT_COLUMN, width);
    if (!*next_step)
        return;
    screen_print(screen, STYLE_CYAN, "%*s", TEXT_COLUMN, "next: ");
    print_wrapped(screen->out, next_step, TEXT_COLUMN, TEXT_COLUMN, width);
}

static void print_checks(const struct screen *screen, const json_t *checks)
{
    for (size_t i = 0; i < json_array_size(checks); i++)
        print_check(screen, json_array_get(checks, i));
    const char *verdict =
        count_with(checks, CHECK_PROBLEM)   ? "Lua code cannot be profiled until the problems are solved."
        : count_with(checks, CHECK_WARNING) ? "ljprof works here. The warnings say what would make it better."
                                            : "ljprof works here.";
    screen_print(screen, STYLE_PLAIN, "\n%s\n", verdict);
}

static void check_default_luajit(json_t *checks, const struct arguments *arguments)
{
    static char *const busy[] = {"luajit", "-e",
                                 "while os.clock() < 0.25 do ('x'):rep(9999):gsub('x', 'y') end", NULL};
    int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    bool installed = run_to_end((char *[]){"luajit", "-v", NULL}, nowhere, nowhere) == 0;
    if (nowhere >= 0)
        close(nowhere);
    if (installed)
        check_program(checks, busy, arguments);
    else
        set_next_step(add_check(checks, "vm", CHECK_WARNING, "not tried: there is no luajit on PATH"),
                      "name your program: ljprof doctor -- COMMAND");
}

static int run(const struct arguments *arguments)
{
    bool attaches = option_given(arguments, "pid");
    if (attaches && arguments->operand_count)
        return usage_error(arguments, "give a command or -p PID, not both");
    json_t *checks = json_array();
    /* The machine's checks are about starting an agent. */
    if (!attaches)
        check_machine(checks);
    if (attaches)
        check_process(checks, arguments);
    else if (arguments->operand_count)
        check_program(checks, arguments->operands, arguments);
    else
        check_default_luajit(checks, arguments);

    bool works = count_with(checks, CHECK_PROBLEM) == 0;
    json_t *result = json_pack("{s:b, s:o}", "ok", works, "checks", checks);
    struct screen screen;
    screen_open(&screen);
    if (option_given(arguments, "json"))
        print_json(result, screen.out);
    else
        print_checks(&screen, checks);
    screen_close(&screen);
    json_decref(result);
    return works ? EXIT_DONE : EXIT_FAILED;
}

static const struct option_spec options[] = {
    {.name = "pid",
     .letter = 'p',
     .type = OPTION_INTEGER,
     .value_name = "PID",
     .minimum = 1,
     .maximum = INT32_MAX,
     .help = "Check that this running process may be read, and record it for a second"},
    {.name = "layout",
     .type = OPTION_FILE,
     .value_name = "FILE",
     .help = "Try this layout file, as record would"},
    {.name = "json", .help = "Print the findings as JSON"},
    {0},
};

const struct command doctor_command = {
    .name = "doctor",
    .summary = "Say what works on this machine and this LuaJIT, and what to do about the rest",
    .usage = "[options] [-- COMMAND...]\n[options] -p PID",
    .description =
        "Measures the timers, then makes a trial recording of COMMAND, or of the luajit on PATH. It reports "
        "the VM and its layout, how whole the stacks are, and which packages hold the missing symbols.\n\n"
        "COMMAND really runs, to its end or until Ctrl-C, with its output on standard error. No capture is "
        "kept. The exit status is 1 if Lua code cannot be profiled.",
    .groups = (const struct option_group[]){{.title = "Options", .options = options}, {0}},
    .examples =
        (const struct example[]){
            {"ljprof doctor", "Check this machine and its luajit"},
            {"ljprof doctor -- nvim --headless +quit", "Check the LuaJIT inside a program"},
            {"ljprof doctor -p 1234", "Check a running server, before it is needed"},
            {0},
        },
    .operands = OPERANDS_COMMAND,
    .run = run,
};
