/* A command and its options, as data. Parsing, --help, the manual pages and the completions all come from
 * these tables. A new command is one file that defines `NAME_command`, and one row in commands.h. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

enum exit_status {
    EXIT_DONE = 0,
    EXIT_FAILED = 1,
    EXIT_USAGE = 2,
};

enum option_type {
    OPTION_FLAG,
    OPTION_TEXT,
    OPTION_FILE,    /* with the value name "FILE...", it takes all words up to the next option */
    OPTION_INTEGER, /* from `minimum` to `maximum` */
    OPTION_NUMBER,  /* the same, with a fraction */
    OPTION_CHOICE,  /* one of `choices` */
    OPTION_CHOICES, /* any of `choices`, with commas between */
};

struct option_spec {
    const char *name; /* "output"; NULL ends a table */
    char letter;      /* 'o', or 0 */
    enum option_type type;
    const char *value_name; /* "FILE"; a choice shows its choices if this is NULL */
    const char *help;       /* one sentence, with no full stop at its end */
    const char *default_value;
    const char *choices; /* "cpu|wall|alloc" */
    double minimum, maximum;
};

struct option_group {
    const char *title; /* "Filters"; NULL ends a list */
    const struct option_spec *options;
    const char *only;      /* "thread|focus": the part of the table that it takes; NULL for all */
    bool from_environment; /* --some-name may also be given as LJPROF_SOME_NAME */
};

struct example {
    const char *line; /* "ljprof report --tree"; NULL ends a list */
    const char *purpose;
};

enum operand_kind {
    OPERANDS_FILES,   /* options and operands mix */
    OPERANDS_COMMAND, /* the first operand ends the options */
    OPERANDS_NONE,
};

struct given_option {
    const struct option_spec *option;
    const char *value;
};

struct arguments {
    const struct command *command;
    char **operands; /* followed by NULL */
    size_t operand_count;
    struct given_option *given;
    size_t given_count;
};

struct command {
    const char *name;
    const char *summary;     /* a short line, with no full stop */
    const char *usage;       /* what follows "ljprof NAME"; one form a line */
    const char *description; /* paragraphs, with "\n\n" between; they are wrapped when shown */
    const struct option_group *groups;
    const char *left_out; /* "output|quiet": what it does not take of a table that it shares; or NULL */
    const struct example *examples;
    enum operand_kind operands;
    bool hidden;                                   /* for ljprof's own use */
    int (*run)(const struct arguments *arguments); /* returns the exit status */
};

/* The group's option after `previous`, or its first after NULL. Returns NULL after the last. */
const struct option_spec *next_option(const struct command *command, const struct option_group *group,
                                      const struct option_spec *previous);

/* Values are checked before a command runs. Where an option was given twice, these return the last; where it
 * was not given, its default, else NULL, 0 or -1. The same goes for an option that the command lacks. */
bool option_given(const struct arguments *arguments, const char *name);
const char *option_text(const struct arguments *arguments, const char *name);
double option_number(const struct arguments *arguments, const char *name);
int option_choice(const struct arguments *arguments, const char *name); /* an index in `choices` */
/* One bit for each of `choices`, over every time that the option was given. */
unsigned option_choices(const struct arguments *arguments, const char *name);
/* For an option that may be repeated: its value at `index`, or NULL after the last. */
const char *option_text_at(const struct arguments *arguments, const char *name, size_t index);

/* Prints the message and where to find help. Returns EXIT_USAGE. */
int usage_error(const struct arguments *arguments, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Parses `words`, from the command's name to a NULL, and runs the command or shows its help. */
int command_run(const struct command *command, char **words);

void print_command_help(const struct command *command, FILE *out);
void print_overview(const struct command *const *commands, FILE *out);
/* The caller frees these. */
char *option_synopsis(const struct option_spec *option); /* "-o, --output FILE" */
char *option_help(const struct option_spec *option);     /* with its choices and its default */
char *option_variable(const struct option_spec *option); /* "LJPROF_OUTPUT" */
