/* Reads and writes the options of a recording as text. Nothing here allocates or depends on the locale. */
#pragma once

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "contract/options.h"

#define OPTION_ROW(kind, name, letter, member, value, least, most, default_value, help)                      \
    {name, RECORDING_##kind, offsetof(struct recording_options, member), value, least, most, default_value},

static const struct recording_option recording_option_table[] = {RECORDING_OPTIONS(OPTION_ROW){0}};

static inline bool option_has_name(const char *name, const char *given)
{
    for (; *name; name++, given++)
        if (*name != (*given == '_' ? '-' : *given))
            return false;
    return !*given;
}

/* '_' may stand for '-' in `name`. Returns NULL for an unknown one. */
static inline const struct recording_option *recording_option_find(const char *name)
{
    for (const struct recording_option *option = recording_option_table; option->name; option++)
        if (option_has_name(option->name, name))
            return option;
    return NULL;
}

/* `words` are separated by '|'. */
static inline bool option_parse_choice(const char *words, const char *value, uint32_t *out)
{
    for (uint32_t index = 0; *words; index++) {
        size_t length = strcspn(words, "|");
        if (length == strlen(value) && memcmp(words, value, length) == 0) {
            *out = index;
            return true;
        }
        words += length + (words[length] == '|');
    }
    return false;
}

static inline bool option_parse_flag(const char *value, uint32_t *out)
{
    if (!option_parse_choice("0|1|false|true|no|yes|off|on", value, out))
        return false;
    *out %= 2;
    return true;
}

/* Parses the number and multiplies it by `scale`, a power of ten. A fraction needs a scale above 1. */
static inline bool option_parse_decimal(const struct recording_option *option, const char *value,
                                        uint32_t scale, uint32_t *out)
{
    uint64_t number = 0;
    for (; *value >= '0' && *value <= '9' && number <= UINT32_MAX; value++)
        number = number * 10 + (uint64_t)(*value - '0') * scale;
    if (*value == '.' && scale > 1) {
        value++;
        for (uint32_t place = scale / 10; *value >= '0' && *value <= '9'; value++, place /= 10)
            number += (uint64_t)(*value - '0') * place;
    }
    *out = (uint32_t)number;
    return !*value && (double)number / scale >= option->least && (double)number / scale <= option->most;
}

static inline bool option_parse_number(const struct recording_option *option, const char *value,
                                       uint32_t *out)
{
    switch (option->kind) {
    case RECORDING_FLAG:
        return option_parse_flag(value, out);
    case RECORDING_CHOICE:
        return option_parse_choice(option->value, value, out);
    default:
        return option_parse_decimal(option, value, option->kind == RECORDING_NUMBER ? 1000 : 1, out);
    }
}

static inline bool option_refuse(const struct recording_option *option, const char *spelling,
                                 const char *value, struct option_error *error)
{
    char wanted[96] = "1 or 0";
    if (option->kind == RECORDING_CHOICE)
        (void)snprintf(wanted, sizeof wanted, "one of %s", option->value);
    else if (option->kind == RECORDING_INTEGER)
        (void)snprintf(wanted, sizeof wanted, "a whole number from %.0f to %.0f", option->least,
                       option->most);
    else if (option->kind == RECORDING_NUMBER)
        (void)snprintf(wanted, sizeof wanted, "a number of seconds from %g to %.0f", option->least,
                       option->most);
    else if (option->kind != RECORDING_FLAG)
        (void)snprintf(wanted, sizeof wanted, "1 to %d bytes long", OPTION_TEXT_SIZE - 1);
    return option_error_set(error, "%s must be %s, not '%.60s'", spelling, wanted, value);
}

/* A flag takes 1, true, yes or on, and their opposites. `spelling` is how the user named the option. */
static inline bool recording_option_set(struct recording_options *options,
                                        const struct recording_option *option, const char *spelling,
                                        const char *value, struct option_error *error)
{
    char *member = (char *)options + option->offset;
    if (option->kind >= RECORDING_TEXT) {
        size_t length = strlen(value);
        if (length == 0 || length >= OPTION_TEXT_SIZE)
            return option_refuse(option, spelling, value, error);
        memcpy(member, value, length + 1);
        return true;
    }
    uint32_t number = 0;
    if (!option_parse_number(option, value, &number))
        return option_refuse(option, spelling, value, error);
    memcpy(member, &number, sizeof number);
    return true;
}

/* Writes the value as recording_option_set reads it. Returns false if the option is not set. */
static inline bool recording_option_get(const struct recording_options *options,
                                        const struct recording_option *option, char out[OPTION_TEXT_SIZE])
{
    const char *member = (const char *)options + option->offset;
    uint32_t number = 0;
    memcpy(&number, member, sizeof number);
    if (option->kind >= RECORDING_TEXT)
        return snprintf(out, OPTION_TEXT_SIZE, "%s", member) > 0;
    if (option->kind == RECORDING_CHOICE) {
        const char *word = option->value;
        for (uint32_t i = 0; i < number && strchr(word, '|'); i++)
            word = strchr(word, '|') + 1;
        (void)snprintf(out, OPTION_TEXT_SIZE, "%.*s", (int)strcspn(word, "|"), word);
    } else if (option->kind == RECORDING_NUMBER) {
        (void)snprintf(out, OPTION_TEXT_SIZE, "%u.%03u", number / 1000, number % 1000);
    } else {
        (void)snprintf(out, OPTION_TEXT_SIZE, "%u", number);
    }
    return number != 0;
}

/* Writes the name of the option's environment variable, such as "LJPROF_JIT_EVENTS". */
static inline void recording_option_variable(const struct recording_option *option,
                                             char out[OPTION_VARIABLE_SIZE])
{
    (void)snprintf(out, OPTION_VARIABLE_SIZE, "LJPROF_%s", option->name);
    for (char *at = out; *at; at++)
        if (*at == '-')
            *at = '_';
        else if (*at >= 'a' && *at <= 'z')
            *at = (char)(*at - 'a' + 'A');
}

/* An empty variable counts as unset. */
static inline bool recording_options_read_environment(struct recording_options *options,
                                                      struct option_error *error)
{
    for (const struct recording_option *option = recording_option_table; option->name; option++) {
        char variable[OPTION_VARIABLE_SIZE];
        recording_option_variable(option, variable);
        const char *value = secure_getenv(variable);
        if (value && *value && !recording_option_set(options, option, variable, value, error))
            return false;
    }
    return true;
}

static inline void recording_options_init(struct recording_options *options)
{
    struct option_error error;
    *options = (struct recording_options){0};
    for (const struct recording_option *option = recording_option_table; option->name; option++)
        if (option->default_value)
            recording_option_set(options, option, option->name, option->default_value, &error);
}
