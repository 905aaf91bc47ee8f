#include "cli/manual/manual.h"

#include <stdlib.h>

/* `takes` maps an option to its kind of value: "file", "text", or "=" and its choices. */
static const char opening[] =
    "# shellcheck shell=bash\n"
    "_ljprof() {\n"
    "    local word=${COMP_WORDS[COMP_CWORD]} commands options runs_program='' value='' i\n"
    "    local -A takes=()\n"
    "    COMPREPLY=()\n";

/* Bash splits --mode=wall into three words. */
static const char closing[] = "    esac\n"
                              "    for ((i = 2; i < COMP_CWORD; i++)); do\n"
                              "        if [[ $value ]]; then\n"
                              "            [[ ${COMP_WORDS[i]} == = ]] || value=''\n"
                              "        elif [[ ${COMP_WORDS[i]} == -- ]]; then\n"
                              "            options=''\n"
                              "        elif [[ $options && ${COMP_WORDS[i]} == -* ]]; then\n"
                              "            value=${takes[${COMP_WORDS[i]}]-}\n"
                              "        elif [[ $runs_program ]]; then\n"
                              "            return\n"
                              "        fi\n"
                              "    done\n"
                              "    [[ $word != = ]] || word=''\n"
                              "    if [[ $value == text ]]; then\n"
                              "        compopt +o default 2>/dev/null\n"
                              "    elif [[ $value == =* ]]; then\n"
                              "        mapfile -t COMPREPLY < <(compgen -P \"${word%\"${word##*,}\"}\" -W "
                              "\"${value#=}\" -- \"${word##*,}\")\n"
                              "    elif [[ ! $value && $word == -* ]]; then\n"
                              "        mapfile -t COMPREPLY < <(compgen -W \"$options\" -- \"$word\")\n"
                              "    elif [[ ! $value && $runs_program ]]; then\n"
                              "        mapfile -t COMPREPLY < <(compgen -c -- \"$word\")\n"
                              "    fi\n"
                              "}\n"
                              "complete -o default -o filenames -F _ljprof ljprof\n";

static void print_value_kind(FILE *out, const struct option_spec *option)
{
    if (option->choices) {
        fputs("='=", out);
        print_choices(out, option);
        fputc('\'', out);
    } else {
        fputs(option->type == OPTION_FILE ? "=file" : "=text", out);
    }
}

static void print_command(FILE *out, const struct command *command)
{
    struct option_list options = command_options(command);
    fprintf(out, "    %s)\n        options='", command->name);
    for (size_t i = 0; i < options.all.count; i++)
        fprintf(out, " --%s", options.all.items[i].name);
    fputs("'\n        takes=(", out);
    for (size_t i = 0; i < options.all.count; i++) {
        const struct option_spec *option = &options.all.items[i];
        if (option->type == OPTION_FLAG)
            continue;
        fprintf(out, " ['--%s']", option->name);
        print_value_kind(out, option);
        if (option->letter) {
            fprintf(out, " ['-%c']", option->letter);
            print_value_kind(out, option);
        }
    }
    fprintf(out, " )\n%s        ;;\n",
            command->operands == OPERANDS_COMMAND ? "        runs_program=yes\n" : "");
    free(options.all.items);
}

void write_bash_completion(FILE *out, command_list list)
{
    fprintf(out, "%s    commands='", opening);
    for (command_list command = list; *command; command++)
        fprintf(out, "%s ", (*command)->name);
    fputs("--help --version'\n"
          "    if ((COMP_CWORD == 1)); then\n"
          "        mapfile -t COMPREPLY < <(compgen -W \"$commands\" -- \"$word\")\n"
          "        return\n"
          "    fi\n"
          "    case ${COMP_WORDS[1]} in\n",
          out);
    for (command_list command = list; *command; command++)
        print_command(out, *command);
    fputs(closing, out);
}
