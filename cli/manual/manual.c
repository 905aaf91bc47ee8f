#include "cli/manual/manual.h"

#include <string.h>

struct option_list command_options(const struct command *command)
{
    struct option_list list = {0};
    for (const struct option_group *group = command->groups; group && group->title; group++)
        for (const struct option_spec *option = NULL; (option = next_option(command, group, option));)
            *ARRAY_PUSH(list.all) = *option;
    *ARRAY_PUSH(list.all) = (struct option_spec){.name = "help", .help = "Show the options, with examples"};
    return list;
}

void print_escaped(FILE *out, const char *text, const char *special, const char *const *escapes)
{
    for (; *text; text++) {
        const char *found = strchr(special, *text);
        if (found)
            fputs(escapes[found - special], out);
        else
            fputc(*text, out);
    }
}

void print_choices(FILE *out, const struct option_spec *option)
{
    print_escaped(out, option->choices, "|", (const char *const[]){" "});
}
