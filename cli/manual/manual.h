/* Manual pages and shell completions. The build writes them from the tables behind --help. */
#pragma once

#include "base/allocate.h"
#include "cli/options/command.h"

/* The commands that are not hidden, and NULL. */
typedef const struct command *const *command_list;

struct option_list {
    ARRAY(struct option_spec) all;
};

/* The options of every group, and --help. The caller frees `all.items`. */
struct option_list command_options(const struct command *command);

/* Prints `text` with each character of `special` replaced by the text at the same index of `escapes`. */
void print_escaped(FILE *out, const char *text, const char *special, const char *const *escapes);
/* Prints an option's choices with spaces between. */
void print_choices(FILE *out, const struct option_spec *option);

void write_overview_page(FILE *out, command_list list);
void write_command_page(FILE *out, const struct command *command);
void write_bash_completion(FILE *out, command_list list);
void write_fish_completion(FILE *out, command_list list);
void write_zsh_completion(FILE *out, command_list list);
