#include "base/allocate.h"
#include "cli/options/command.h"
#include "cli/terminal/text.h"

#include <stdlib.h>
#include <string.h>

enum {
    HELP_WIDTH = 80,
    HELP_COLUMN = 28
};

char *option_synopsis(const struct option_spec *option)
{
    const char *value = option->value_name ? option->value_name : option->choices;
    if (option->letter)
        return format_text("-%c, --%s%s%s", option->letter, option->name, value ? " " : "",
                           value ? value : "");
    return format_text("--%s%s%s", option->name, value ? " " : "", value ? value : "");
}

char *option_help(const struct option_spec *option)
{
    bool lists_choices = option->choices && option->value_name;
    const char *fallback = option->default_value;
    char *help = format_text("%s%s%s%s%s%s", option->help, lists_choices ? ": " : "",
                             lists_choices ? option->choices : "", fallback ? " (default: " : "",
                             fallback ? fallback : "", fallback ? ")" : "");
    for (char *bar = help + strlen(option->help); lists_choices && (bar = strchr(bar, '|'));)
        *bar = ' ';
    return help;
}

static void print_option(const struct option_spec *option, FILE *out)
{
    char *synopsis = option_synopsis(option);
    int column = fprintf(out, "  %s%s", option->letter ? "" : "    ", synopsis);
    if (column + 2 > HELP_COLUMN) {
        fputc('\n', out);
        column = 0;
    }
    fprintf(out, "%*s", HELP_COLUMN - column, "");
    char *help = option_help(option);
    print_wrapped(out, help, HELP_COLUMN, HELP_COLUMN, HELP_WIDTH);
    free(help);
    free(synopsis);
}

static void print_usage(const struct command *command, FILE *out)
{
    const char *form = command->usage ? command->usage : "";
    for (const char *lead = "Usage:";; lead = "") {
        size_t length = strcspn(form, "\n");
        fprintf(out, "%-6s ljprof %s %.*s\n", lead, command->name, (int)length, form);
        if (!form[length])
            return;
        form += length + 1;
    }
}

void print_command_help(const struct command *command, FILE *out)
{
    print_usage(command, out);
    fputc('\n', out);
    print_wrapped(out, command->description ? command->description : command->summary, 0, 0, HELP_WIDTH);
    for (const struct option_group *group = command->groups; group && group->title; group++) {
        fprintf(out, "\n%s:\n", group->title);
        for (const struct option_spec *option = NULL; (option = next_option(command, group, option));)
            print_option(option, out);
    }
    if (command->examples)
        fputs("\nExamples:\n", out);
    for (const struct example *example = command->examples; example && example->line; example++) {
        fprintf(out, "  %s\n      ", example->line);
        print_wrapped(out, example->purpose, 6, 6, HELP_WIDTH);
    }
}

void print_overview(const struct command *const *commands, FILE *out)
{
    fputs("ljprof is a sampling profiler for LuaJIT.\n\n"
          "Usage: ljprof COMMAND [options]\n\n"
          "Commands:\n",
          out);
    for (const struct command *const *command = commands; *command; command++) {
        if (!(*command)->hidden)
            fprintf(out, "  %-10s %s\n", (*command)->name, (*command)->summary);
    }
    fputs("\nTo start:\n"
          "  ljprof record -- luajit app.lua\n"
          "  ljprof report\n\n"
          "'ljprof COMMAND --help' shows a command's options, with examples.\n"
          "'ljprof --version' shows the version.\n",
          out);
}
