/* Parses and checks a command line, and the variables that stand for options. */
#include "base/allocate.h"
#include "cli/options/choices.h"
#include "cli/options/command.h"

#include <ctype.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

/* A command's options, as getopt_long wants them. */
struct parser {
    ARRAY(const struct option_spec *) specs;
    ARRAY(struct option) long_options;
    ARRAY(char) letters;
    ARRAY(struct given_option) given;
};

enum {
    FIRST_LONG_CODE = 256
};

static const struct option_spec help_option = {.name = "help", .letter = 'h'};

static bool is_among(const char *names, const struct option_spec *option)
{
    return names && choice_index(names, option->name, strlen(option->name)) >= 0;
}

const struct option_spec *next_option(const struct command *command, const struct option_group *group,
                                      const struct option_spec *previous)
{
    for (const struct option_spec *option = previous ? previous + 1 : group->options; option->name;
         option++) {
        if (!is_among(command->left_out, option) && (!group->only || is_among(group->only, option)))
            return option;
    }
    return NULL;
}

static bool number_fits(const struct option_spec *option, const char *value)
{
    char *end;
    double number = strtod(value, &end);
    bool plain = !value[strspn(value, option->type == OPTION_INTEGER ? "-0123456789" : "-.0123456789")];
    return plain && end != value && !*end && number >= option->minimum && number <= option->maximum;
}

/* Returns NULL for a valid value, or else a description of the valid ones. */
static char *expectation(const struct option_spec *option, const char *value)
{
    switch (option->type) {
    case OPTION_INTEGER:
    case OPTION_NUMBER:
        if (number_fits(option, value))
            return NULL;
        return format_text("a %snumber from %.15g to %.15g", option->type == OPTION_INTEGER ? "whole " : "",
                           option->minimum, option->maximum);
    case OPTION_CHOICE:
        return choice_index(option->choices, value, strlen(value)) >= 0
                   ? NULL
                   : format_text("one of %s", option->choices);
    case OPTION_CHOICES:
        return choice_bits(option->choices, value) ? NULL
                                                   : format_text("any of %s, with commas", option->choices);
    case OPTION_FILE:
        return *value ? NULL : copy_text("a path");
    default:
        return NULL;
    }
}

static bool is_given(const struct parser *parser, const struct option_spec *option)
{
    for (size_t i = 0; i < parser->given.count; i++) {
        if (parser->given.items[i].option == option)
            return true;
    }
    return false;
}

/* `variable` names where the value is from, unless that is the command line, which overrides it. */
static bool accept_value(struct parser *parser, const struct arguments *arguments,
                         const struct option_spec *option, const char *value, const char *variable)
{
    char *expected = expectation(option, value);
    if (expected) {
        usage_error(arguments, "%s%s takes %s, not '%s'", variable ? "" : "--",
                    variable ? variable : option->name, expected, value);
        free(expected);
        return false;
    }
    if (!variable || !is_given(parser, option))
        *ARRAY_PUSH(parser->given) = (struct given_option){option, value};
    return true;
}

char *option_variable(const struct option_spec *option)
{
    char *variable = format_text("LJPROF_%s", option->name);
    for (char *letter = variable; *letter; letter++)
        *letter = (char)(*letter == '-' ? '_' : toupper(*letter));
    return variable;
}

static bool accept_variable(struct parser *parser, const struct arguments *arguments,
                            const struct option_spec *option)
{
    char *variable = option_variable(option);
    const char *value = getenv(variable);
    bool good = true;
    if (value && *value && option->type != OPTION_FLAG) {
        good = accept_value(parser, arguments, option, value, variable);
    } else if (value && choice_index("1|true|yes|on", value, strlen(value)) >= 0) {
        good = accept_value(parser, arguments, option, "1", variable);
    } else if (value && choice_index("|0|false|no|off", value, strlen(value)) < 0) {
        usage_error(arguments, "%s takes 1 or 0, not '%s'", variable, value);
        good = false;
    }
    free(variable);
    return good;
}

static bool accept_variables(struct parser *parser, const struct arguments *arguments)
{
    const struct command *command = arguments->command;
    for (const struct option_group *group = command->groups; group && group->title; group++) {
        for (const struct option_spec *option = NULL; (option = next_option(command, group, option));) {
            if (group->from_environment && !accept_variable(parser, arguments, option))
                return false;
        }
    }
    return true;
}

static void add_spec(struct parser *parser, const struct option_spec *option)
{
    int code = FIRST_LONG_CODE + (int)parser->specs.count;
    bool has_value = option->type != OPTION_FLAG;
    *ARRAY_PUSH(parser->specs) = option;
    *ARRAY_PUSH(parser->long_options) =
        (struct option){option->name, has_value, NULL, option->letter ? option->letter : code};
    if (option->letter)
        *ARRAY_PUSH(parser->letters) = option->letter;
    if (option->letter && has_value)
        *ARRAY_PUSH(parser->letters) = ':';
}

static void parser_init(struct parser *parser, const struct command *command)
{
    *parser = (struct parser){0};
    if (command->operands == OPERANDS_COMMAND)
        *ARRAY_PUSH(parser->letters) = '+';
    *ARRAY_PUSH(parser->letters) = ':';
    add_spec(parser, &help_option);
    for (const struct option_group *group = command->groups; group && group->title; group++) {
        for (const struct option_spec *option = NULL; (option = next_option(command, group, option));)
            add_spec(parser, option);
    }
    *ARRAY_PUSH(parser->letters) = '\0';
    *ARRAY_PUSH(parser->long_options) = (struct option){0};
}

static void parser_deinit(struct parser *parser)
{
    free(parser->specs.items);
    free(parser->long_options.items);
    free(parser->letters.items);
    free(parser->given.items);
}

static const struct option_spec *spec_of_code(const struct parser *parser, int code)
{
    for (size_t i = 0; i < parser->specs.count; i++) {
        if (parser->long_options.items[i].val == code)
            return parser->specs.items[i];
    }
    return NULL;
}

static int wrong_option(const struct parser *parser, const struct arguments *arguments, int code,
                        const char *word)
{
    const struct option_spec *option = spec_of_code(parser, optopt);
    if (option)
        return usage_error(arguments, code == ':' ? "--%s needs a value" : "--%s takes no value",
                           option->name);
    if (optopt)
        return usage_error(arguments, "%s has no option -%c", arguments->command->name, optopt);
    for (const struct option *known = parser->long_options.items; known->name; known++) {
        if (strncmp(known->name, word + 2, strcspn(word + 2, "=")) == 0)
            return usage_error(arguments, "%s could be several options: write it in full", word);
    }
    return usage_error(arguments, "%s has no option %s", arguments->command->name, word);
}

static bool takes_several(const struct option_spec *option)
{
    return option->type == OPTION_FILE && option->value_name && strcmp(option->value_name, "FILE...") == 0;
}

static int parse_and_run(struct parser *parser, struct arguments *arguments, char **words)
{
    const struct command *command = arguments->command;
    int count = 0;
    while (words[count])
        count++;
    optind = 0;
    for (int code;
         (code = getopt_long(count, words, parser->letters.items, parser->long_options.items, NULL)) != -1;) {
        const struct option_spec *option = spec_of_code(parser, code);
        if (!option)
            return wrong_option(parser, arguments, code, words[optind - 1]);
        if (option == &help_option) {
            print_command_help(command, stdout);
            return EXIT_DONE;
        }
        if (!accept_value(parser, arguments, option, option->type == OPTION_FLAG ? "1" : optarg, NULL))
            return EXIT_USAGE;
        while (takes_several(option) && optind < count && (*words[optind] != '-' || !words[optind][1])) {
            if (!accept_value(parser, arguments, option, words[optind++], NULL))
                return EXIT_USAGE;
        }
    }
    /* After the options, so that a wrong variable does not stand in the way of --help. */
    if (!accept_variables(parser, arguments))
        return EXIT_USAGE;
    arguments->operands = words + optind;
    arguments->operand_count = (size_t)(count - optind);
    arguments->given = parser->given.items;
    arguments->given_count = parser->given.count;
    if (command->operands == OPERANDS_NONE && arguments->operand_count)
        return usage_error(arguments, "%s takes no operands, but got '%s'", command->name, words[optind]);
    return command->run(arguments);
}

int command_run(const struct command *command, char **words)
{
    struct arguments arguments = {.command = command};
    struct parser parser;
    parser_init(&parser, command);
    int status = parse_and_run(&parser, &arguments, words);
    parser_deinit(&parser);
    return status;
}
