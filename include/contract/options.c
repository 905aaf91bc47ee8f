#include "contract/options.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void recording_options_init(struct recording_options *options)
{
    *options = (struct recording_options){
        .settings = {.frequency = 999, .buffer_kilobytes = 256, .alloc_interval = 512 * 1024},
        .output = "ljprof.data"};
}

static bool same_name(const char *name, const char *given)
{
    for (; *name; name++, given++)
        if (*name != (*given == '_' ? '-' : *given))
            return false;
    return !*given;
}

const struct recording_option *recording_option_find(const char *name)
{
    for (size_t i = 0; i < RECORDING_OPTION_COUNT; i++)
        if (same_name(recording_option_table[i].name, name))
            return &recording_option_table[i];
    return NULL;
}

/* `words` are separated by '|'. */
static bool parse_choice(const char *words, const char *value, uint32_t *out)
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

static bool parse_flag(const char *value, uint32_t *out)
{
    if (!parse_choice("0|1|false|true|no|yes|off|on", value, out))
        return false;
    *out %= 2;
    return true;
}

/* Gives the number times `scale`, a power of ten. Only a scale above 1 allows a fraction. */
static bool parse_decimal(const struct recording_option *option, const char *value, uint32_t scale,
                          uint32_t *out)
{
    uint64_t number = 0;
    for (; *value >= '0' && *value <= '9' && number <= UINT32_MAX; value++)
        number = number * 10 + (uint64_t)(*value - '0') * scale;
    if (*value == '.' && scale > 1)
        for (value++; *value >= '0' && *value <= '9'; value++) {
            scale /= 10;
            number += (uint64_t)(*value - '0') * scale;
        }
    *out = (uint32_t)number;
    return !*value && number >= option->least && number <= option->most;
}

static bool parse_number(const struct recording_option *option, const char *value, uint32_t *out)
{
    switch (option->kind) {
    case RECORDING_FLAG:
        return parse_flag(value, out);
    case RECORDING_CHOICE:
        return parse_choice(option->value, value, out);
    default:
        return parse_decimal(option, value, option->kind == RECORDING_SECONDS ? 1000 : 1, out);
    }
}

static void describe_values(const struct recording_option *option, char *out, size_t size)
{
    if (option->kind == RECORDING_FLAG)
        (void)snprintf(out, size, "1 or 0");
    else if (option->kind == RECORDING_CHOICE)
        (void)snprintf(out, size, "one of %s", option->value);
    else if (option->kind == RECORDING_NUMBER)
        (void)snprintf(out, size, "a whole number from %u to %u", option->least, option->most);
    else if (option->kind == RECORDING_SECONDS)
        (void)snprintf(out, size, "a number of seconds from %u.%03u to %u", option->least / 1000,
                       option->least % 1000, option->most / 1000);
    else
        (void)snprintf(out, size, "a %s of 1 to %d bytes", option->value, OPTION_TEXT_SIZE - 1);
}

static bool refuse(const struct recording_option *option, const char *spelling, const char *value,
                   struct option_error *error)
{
    char wanted[96];
    describe_values(option, wanted, sizeof wanted);
    (void)snprintf(error->text, sizeof error->text, "%s must be %s, not '%.60s'", spelling, wanted, value);
    for (char *at = error->text; *at; at++)
        if (*at < ' ' || *at > '~')
            *at = '?';
    return false;
}

bool recording_option_set(struct recording_options *options, const struct recording_option *option,
                          const char *spelling, const char *value, struct option_error *error)
{
    char *member = (char *)options + option->offset;
    if (option->kind == RECORDING_TEXT) {
        size_t length = strlen(value);
        if (length == 0 || length >= OPTION_TEXT_SIZE)
            return refuse(option, spelling, value, error);
        memcpy(member, value, length + 1);
        return true;
    }
    uint32_t number = 0;
    if (!parse_number(option, value, &number))
        return refuse(option, spelling, value, error);
    memcpy(member, &number, sizeof number);
    return true;
}

bool recording_option_get(const struct recording_options *options, const struct recording_option *option,
                          char out[OPTION_TEXT_SIZE])
{
    const char *member = (const char *)options + option->offset;
    uint32_t number = 0;
    memcpy(&number, member, sizeof number);
    if (option->kind == RECORDING_TEXT)
        return snprintf(out, OPTION_TEXT_SIZE, "%s", member) > 0;
    if (option->kind == RECORDING_CHOICE) {
        const char *word = option->value;
        for (uint32_t i = 0; i < number && strchr(word, '|'); i++)
            word = strchr(word, '|') + 1;
        (void)snprintf(out, OPTION_TEXT_SIZE, "%.*s", (int)strcspn(word, "|"), word);
    } else if (option->kind == RECORDING_SECONDS) {
        (void)snprintf(out, OPTION_TEXT_SIZE, "%u.%03u", number / 1000, number % 1000);
    } else {
        (void)snprintf(out, OPTION_TEXT_SIZE, "%u", number);
    }
    return number != 0;
}

void recording_option_variable(const struct recording_option *option, char out[OPTION_VARIABLE_SIZE])
{
    (void)snprintf(out, OPTION_VARIABLE_SIZE, "LJPROF_%s", option->name);
    for (char *at = out; *at; at++)
        if (*at == '-')
            *at = '_';
        else if (*at >= 'a' && *at <= 'z')
            *at = (char)(*at - 'a' + 'A');
}

bool recording_options_read_environment(struct recording_options *options, struct option_error *error)
{
    for (size_t i = 0; i < RECORDING_OPTION_COUNT; i++) {
        const struct recording_option *option = &recording_option_table[i];
        char variable[OPTION_VARIABLE_SIZE];
        recording_option_variable(option, variable);
        const char *value = secure_getenv(variable);
        if (value && *value && !recording_option_set(options, option, variable, value, error))
            return false;
    }
    return true;
}

bool recording_options_check(const struct recording_options *options, struct option_error *error)
{
    if (options->on_rotate[0] && !options->rotate_milliseconds) {
        (void)snprintf(error->text, sizeof error->text,
                       "--on-rotate (LJPROF_ON_ROTATE) needs --rotate SECONDS (LJPROF_ROTATE)");
        return false;
    }
    return true;
}
