#include "cli/capture/format.h"
#include "cli/commands/commands.h"
#include "cli/terminal/message.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

static bool is_either(const char *word, const char *one, const char *other)
{
    return strcmp(word, one) == 0 || strcmp(word, other) == 0;
}

static const struct command *find_command(const char *name)
{
    for (const struct command *const *command = commands; *command; command++) {
        if (strcmp((*command)->name, name) == 0)
            return *command;
    }
    print_error("'%s' is not a command: 'ljprof --help' lists them. To profile a program, use "
                "'ljprof record -- PROGRAM'",
                name);
    return NULL;
}

static int dispatch(char **words)
{
    if (!words[0]) {
        print_overview(commands, stderr);
        return EXIT_USAGE;
    }
    if (is_either(words[0], "--version", "-V")) {
        printf("ljprof %s (capture format %d)\n", LJPROF_VERSION, CAPTURE_FORMAT_VERSION);
        return EXIT_DONE;
    }
    bool wants_help = is_either(words[0], "--help", "-h") || strcmp(words[0], "help") == 0;
    if (wants_help && !words[1]) {
        print_overview(commands, stdout);
        return EXIT_DONE;
    }
    const struct command *command = find_command(words[wants_help]);
    if (!command)
        return EXIT_USAGE;
    if (!wants_help)
        return command_run(command, words);
    print_command_help(command, stdout);
    return EXIT_DONE;
}

/* If descriptor 0, 1 or 2 is closed, a capture could get that number, and receive our messages. The
 * placeholder fails as a closed descriptor does, and is closed in any command that we run. */
static void reserve_standard_descriptors(void)
{
    for (int standard = 0; standard < 3; standard++)
        if (fcntl(standard, F_GETFD) < 0)
            (void)open("/", O_PATH | O_CLOEXEC);
}

int main(int count, char **words)
{
    reserve_standard_descriptors();
    int status = dispatch(count ? words + 1 : words);
    if ((fflush(stdout) != 0 || ferror(stdout)) && errno != EPIPE) {
        print_error("cannot write the output: %s", strerror(errno));
        return status ? status : EXIT_FAILED;
    }
    return status;
}
