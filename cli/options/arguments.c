/* What a running command asks of its arguments. */
#include "cli/options/choices.h"
#include "cli/options/command.h"
#include "cli/terminal/message.h"

#include <stdlib.h>
#include <string.h>

static const struct option_spec *find_option(const struct command *command, const char *name)
{
    for (const struct option_group *group = command->groups; group && group->title; group++) {
        for (const struct option_spec *option = NULL; (option = next_option(command, group, option));) {
            if (strcmp(option->name, name) == 0)
                return option;
        }
    }
    return NULL;
}

const char *option_text_at(const struct arguments *arguments, const char *name, size_t index)
{
    for (size_t i = 0; i < arguments->given_count; i++) {
        if (strcmp(arguments->given[i].option->name, name) == 0 && index-- == 0)
            return arguments->given[i].value;
    }
    return NULL;
}

bool option_given(const struct arguments *arguments, const char *name)
{
    return option_text_at(arguments, name, 0) != NULL;
}

const char *option_text(const struct arguments *arguments, const char *name)
{
    for (size_t i = arguments->given_count; i-- > 0;) {
        if (strcmp(arguments->given[i].option->name, name) == 0)
            return arguments->given[i].value;
    }
    const struct option_spec *option = find_option(arguments->command, name);
    return option ? option->default_value : NULL;
}

double option_number(const struct arguments *arguments, const char *name)
{
    const char *text = option_text(arguments, name);
    return text ? strtod(text, NULL) : 0;
}

int option_choice(const struct arguments *arguments, const char *name)
{
    const char *text = option_text(arguments, name);
    return text ? choice_index(find_option(arguments->command, name)->choices, text, strlen(text)) : -1;
}

unsigned option_choices(const struct arguments *arguments, const char *name)
{
    unsigned bits = 0;
    const char *text;
    for (size_t i = 0; (text = option_text_at(arguments, name, i)); i++)
        bits |= choice_bits(find_option(arguments->command, name)->choices, text);
    return bits;
}

int usage_error(const struct arguments *arguments, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    print_message_list("", format, values);
    va_end(values);
    fprintf(stderr, "See 'ljprof %s --help'.\n", arguments->command->name);
    return EXIT_USAGE;
}
