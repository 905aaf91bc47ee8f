#include "cli/manual/manual.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* An empty line separates paragraphs. \& keeps a line that starts with a full stop from being a request. */
static void print_text(FILE *out, const char *text)
{
    static const char *const escapes[] = {"\\e", "\\-", "\\(aq", "\\(ga", "\\(ha", "\\(ti"};
    while (*text) {
        const char *end = strchrnul(text, '\n');
        char *line = copy_bytes(text, (size_t)(end - text));
        fputs(*line ? "\\&" : ".PP", out);
        print_escaped(out, line, "\\-'`^~", escapes);
        fputc('\n', out);
        free(line);
        text = *end ? end + 1 : end;
    }
}

static void print_term(FILE *out, const char *term)
{
    fputs(".TP\n.B\n", out);
    print_text(out, term);
}

static void print_capitals(FILE *out, const char *text)
{
    for (; *text; text++)
        fputc(toupper((unsigned char)*text), out);
}

static void print_head(FILE *out, const char *name, const char *summary)
{
    fputs(".TH ", out);
    print_capitals(out, name);
    fprintf(out, " 1 \"\" \"ljprof " LJPROF_VERSION "\" \"ljprof manual\"\n.nh\n.ad l\n.SH NAME\n%s \\- %s\n",
            name, summary);
}

static void print_option(FILE *out, const struct option_spec *option, bool from_environment)
{
    char *synopsis = option_synopsis(option), *help = option_help(option);
    char *sentence = format_text("%s.", help);
    print_term(out, synopsis);
    print_text(out, sentence);
    if (from_environment) {
        char *variable = option_variable(option);
        fprintf(out, "Also\n.BR %s .\n", variable);
        free(variable);
    }
    free(sentence);
    free(help);
    free(synopsis);
}

static void print_synopsis(FILE *out, const struct command *command)
{
    char *forms = copy_text(command->usage ? command->usage : ""), *rest = forms;
    fputs(".SH SYNOPSIS\n", out);
    while (rest) {
        fprintf(out, ".B ljprof %s\n", command->name);
        print_text(out, strsep(&rest, "\n"));
        fputs(rest ? ".br\n" : "", out);
    }
    free(forms);
}

void write_command_page(FILE *out, const struct command *command)
{
    char *name = format_text("ljprof-%s", command->name);
    print_head(out, name, command->summary);
    print_synopsis(out, command);
    fputs(".SH DESCRIPTION\n", out);
    print_text(out, command->description ? command->description : command->summary);
    for (const struct option_group *group = command->groups; group && group->title; group++) {
        fputs(".SH ", out);
        print_capitals(out, group->title);
        fputc('\n', out);
        for (const struct option_spec *option = NULL; (option = next_option(command, group, option));)
            print_option(out, option, group->from_environment);
    }
    fputs(command->examples ? ".SH EXAMPLES\n" : "", out);
    for (const struct example *example = command->examples; example && example->line; example++) {
        print_term(out, example->line);
        print_text(out, example->purpose);
    }
    fputs(".SH SEE ALSO\n.BR ljprof (1)\n", out);
    free(name);
}

void write_overview_page(FILE *out, command_list list)
{
    print_head(out, "ljprof", "A sampling profiler for LuaJIT");
    fputs(".SH SYNOPSIS\n.B ljprof\nCOMMAND [options]\n.br\n.B LD_PRELOAD=libljprof.so\nPROGRAM...\n"
          ".SH DESCRIPTION\n",
          out);
    print_text(
        out,
        "ljprof shows where a program that runs LuaJIT spends its time, in one stack of C functions, "
        "Lua functions and compiled traces. The program needs no change.\n\n"
        "'ljprof record -- luajit app.lua' writes the capture ljprof.data, and 'ljprof report' reads it. "
        "Preloading the library records too, with options taken from LJPROF_* variables.");
    fputs(".SH COMMANDS\n", out);
    for (command_list command = list; *command; command++) {
        fprintf(out, ".TP\n.BR ljprof-%s (1)\n", (*command)->name);
        print_text(out, (*command)->summary);
    }
    fputs(".SH EXIT STATUS\n", out);
    print_text(out,
               "0 when done, 1 after a failure, and 2 after wrong usage. 'ljprof record' ends as its program "
               "ended, or with 125 (its own failure), 126 (not runnable) or 127 (not found).");
    fputs(".SH SEE ALSO\n", out);
    print_text(out, "The full manual is in share/doc/ljprof, under the prefix where ljprof is installed.");
}
