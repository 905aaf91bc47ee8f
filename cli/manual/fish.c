#include "cli/manual/manual.h"

#include <stdlib.h>

static void print_description(FILE *out, const char *text)
{
    fputs(" -d '", out);
    print_escaped(out, text, "\\'", (const char *const[]){"\\\\", "\\'"});
    fputs("'\n", out);
}

static void print_option(FILE *out, const struct command *command, const struct option_spec *option)
{
    fprintf(out, "complete -c ljprof -n '__ljprof_options_of %s' -l %s", command->name, option->name);
    if (option->letter)
        fprintf(out, " -s %c", option->letter);
    if (option->type != OPTION_FLAG)
        fputs(option->type == OPTION_FILE ? " -r -F" : " -x", out);
    if (option->choices) {
        fputs(" -a '", out);
        print_choices(out, option);
        fputc('\'', out);
    }
    print_description(out, option->help);
}

void write_fish_completion(FILE *out, command_list list)
{
    fputs("function __ljprof_options_of\n"
          "    set -l words (commandline -opc)\n"
          "    test \"$words[2]\" = $argv[1]; and not contains -- -- $words\n"
          "end\n"
          "function __ljprof_program_of\n"
          "    set -l words (commandline -opc)\n"
          "    test \"$words[2]\" = $argv[1] -a \"$words[-1]\" = --\n"
          "end\n"
          "complete -c ljprof -n __fish_use_subcommand -l help -d 'List the commands'\n"
          "complete -c ljprof -n __fish_use_subcommand -l version -d 'Show the version'\n",
          out);
    for (command_list command = list; *command; command++) {
        struct option_list options = command_options(*command);
        fprintf(out, "complete -c ljprof -n __fish_use_subcommand -f -a %s", (*command)->name);
        print_description(out, (*command)->summary);
        for (size_t i = 0; i < options.all.count; i++)
            print_option(out, *command, &options.all.items[i]);
        if ((*command)->operands == OPERANDS_COMMAND)
            fprintf(out, "complete -c ljprof -n '__ljprof_program_of %s' -f -a '(__fish_complete_command)'\n",
                    (*command)->name);
        free(options.all.items);
    }
}
