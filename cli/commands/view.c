#include "cli/commands/commands.h"
#include "cli/export/formats.h"
#include "cli/export/output_file.h"
#include "cli/support/environment.h"
#include "cli/terminal/message.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The browser outlives ljprof and its terminal, and holds none of its pipes. Returns 0 or an errno. */
static int start_browser(const char *program, const char *path)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        posix_spawn_file_actions_addopen(&actions, descriptor, "/dev/null", O_RDWR, 0);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);

    pid_t child = 0;
    int error = posix_spawnp(&child, program, &actions, &attributes,
                             (char *[]){(char *)program, (char *)path, NULL}, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

static void open_page(const char *path)
{
    const char *program = environment_value("BROWSER");
    if (!program && !environment_value("DISPLAY") && !environment_value("WAYLAND_DISPLAY")) {
        print_error("there is no display here: open the page below in any browser. It needs no other file");
        return;
    }
    /* xdg-open knows BROWSER's longer forms, with arguments or a list. */
    if (!program || strpbrk(program, " :%"))
        program = "xdg-open";
    int error = start_browser(program, path);
    if (error)
        print_warning("cannot run %s: %s: open the page yourself, or set BROWSER", program, strerror(error));
}

static int run_view(const struct arguments *arguments)
{
    const char *output = option_text(arguments, "output");
    int status = check_ending(arguments, output, "html");
    if (status == EXIT_DONE)
        status = export_captures(arguments, export_format_named("html"), output);
    struct stat written;
    if (status != EXIT_DONE || is_standard_output(output) || stat(output, &written) != 0 ||
        !S_ISREG(written.st_mode))
        return status;
    char *path = realpath(output, NULL);
    if (!option_given(arguments, "no-open"))
        open_page(path ? path : output);
    puts(path ? path : output);
    free(path);
    return EXIT_DONE;
}

static const struct option_spec view_options[] = {
    {.name = "output",
     .letter = 'o',
     .type = OPTION_FILE,
     .value_name = "FILE",
     .help = "Where to write the page",
     .default_value = "ljprof.html"},
    {.name = "no-open", .type = OPTION_FLAG, .help = "Only write the page and print its path"},
    {0},
};

const struct command view_command = {
    .name = "view",
    .summary = "Open a profile in the browser: flame graph, timeline, source and traces",
    .usage = "[options] [CAPTURE...]",
    .description =
        "Writes the captures, or ljprof.data, as one HTML file, prints its path, and opens it with "
        "$BROWSER or xdg-open where there is a display.\n\n"
        "The page works offline and can be sent on. It holds the source of the sampled Lua files, "
        "as far as they are on this machine and unchanged.",
    .groups =
        (const struct option_group[]){{.title = "Options", .options = view_options}, FILTERS_GROUP, {0}},
    .examples =
        (const struct example[]){
            {"ljprof view", "Look at ljprof.data"},
            {"ljprof view --from 10 --to 20 nginx.data", "Ten seconds of a long capture"},
            {0},
        },
    .operands = OPERANDS_FILES,
    .run = run_view,
};
