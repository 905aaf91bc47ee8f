#include "cli/manual/manual.h"

#include <stdlib.h>

/* Inside single quotes, and inside the brackets of an _arguments spec. */
static void print_description(FILE *out, const char *text)
{
    print_escaped(out, text, "'[]:\\", (const char *const[]){"'\\''", "\\[", "\\]", "\\:", "\\\\"});
}

static void print_value(FILE *out, const struct option_spec *option)
{
    fprintf(out, ":%s:", option->name);
    if (option->choices) {
        fputs(option->type == OPTION_CHOICES ? "_sequence compadd - " : "(", out);
        print_choices(out, option);
        fputs(option->type == OPTION_CHOICES ? "" : ")", out);
    } else {
        fputs(option->type == OPTION_FILE ? "_files" : " ", out);
    }
}

static void print_option(FILE *out, const struct option_spec *option)
{
    bool takes_value = option->type != OPTION_FLAG;
    fputs(takes_value ? "        '*'" : "        ", out);
    if (option->letter)
        fprintf(out, takes_value ? "{-%c+,--%s=}" : "{-%c,--%s}", option->letter, option->name);
    else
        fprintf(out, takes_value ? "--%s=" : "--%s", option->name);
    fputs("'[", out);
    print_description(out, option->help);
    fputc(']', out);
    if (takes_value)
        print_value(out, option);
    fputs("' \\\n", out);
}

static void print_command(FILE *out, const struct command *command)
{
    static const char *const operands[] = {[OPERANDS_FILES] = "'*:capture:_files'",
                                           [OPERANDS_COMMAND] =
                                               "'(-)1:program:_command_names -e' '*::argument:_normal'",
                                           [OPERANDS_NONE] = ""};
    struct option_list options = command_options(command);
    fprintf(out, "%s)\n    _arguments -s -S \\\n", command->name);
    for (size_t i = 0; i < options.all.count; i++)
        print_option(out, &options.all.items[i]);
    fprintf(out, "        %s\n    ;;\n", operands[command->operands]);
    free(options.all.items);
}

void write_zsh_completion(FILE *out, command_list list)
{
    fputs("#compdef ljprof\nlocal -a subcommands=(\n", out);
    for (command_list command = list; *command; command++) {
        fprintf(out, "    '%s:", (*command)->name);
        print_description(out, (*command)->summary);
        fputs("'\n", out);
    }
    fputs("    '--help:List the commands' '--version:Show the version'\n"
          ")\n"
          "if ((CURRENT == 2)); then\n"
          "    _describe command subcommands\n"
          "    return\n"
          "fi\n"
          "shift words\n"
          "((CURRENT--))\n"
          "case $words[1] in\n",
          out);
    for (command_list command = list; *command; command++)
        print_command(out, *command);
    fputs("esac\n", out);
}
