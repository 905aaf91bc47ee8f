/* Writes the manual pages and the completions into the working folder. */
#include "cli/commands/commands.h"
#include "cli/manual/manual.h"

#include <err.h>
#include <stdlib.h>

static FILE *create(const char *path)
{
    FILE *out = fopen(path, "we");
    if (!out)
        err(EXIT_FAILED, "cannot create %s", path);
    return out;
}

static void finish(FILE *out, const char *path)
{
    if (ferror(out) || fclose(out) != 0)
        err(EXIT_FAILED, "cannot write %s", path);
}

int main(void)
{
    static const struct {
        const char *path;
        void (*write)(FILE *out, command_list list);
    } files[] = {{"ljprof.1", write_overview_page},
                 {"ljprof.bash", write_bash_completion},
                 {"ljprof.fish", write_fish_completion},
                 {"ljprof.zsh", write_zsh_completion}};

    ARRAY(const struct command *) list = {0};
    for (command_list command = commands; *command; command++) {
        if ((*command)->hidden)
            continue;
        *ARRAY_PUSH(list) = *command;
        char *path = format_text("ljprof-%s.1", (*command)->name);
        FILE *out = create(path);
        write_command_page(out, *command);
        finish(out, path);
        free(path);
    }
    *ARRAY_PUSH(list) = NULL;
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        FILE *out = create(files[i].path);
        files[i].write(out, list.items);
        finish(out, files[i].path);
    }
    free(list.items);
    return EXIT_DONE;
}
