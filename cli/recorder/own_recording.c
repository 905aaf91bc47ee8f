#include "cli/recorder/own_recording.h"

#include "base/allocate.h"
#include "cli/options/choices.h"
#include "cli/recorder/option_group.h"

#include <stdlib.h>
#include <string.h>

static bool is_left_out(const struct option_spec *option)
{
    return choice_index(OWN_RECORDING_LEAVES_OUT, option->name, strlen(option->name)) >= 0;
}

void own_recording_clear_variables(void)
{
    for (const struct option_spec *option = recording_option_specs; option->name; option++) {
        if (!is_left_out(option))
            continue;
        char *variable = option_variable(option);
        unsetenv(variable);
        free(variable);
    }
}

char **own_recording_words(const char *capture, const struct arguments *arguments, const char *const *more,
                           char *const *command)
{
    ARRAY(char *) words = {0};
    const char *const first_words[] = {"/proc/self/exe", "record", "--quiet", "--output", capture};
    for (size_t i = 0; i < COUNT_OF(first_words); i++)
        *ARRAY_PUSH(words) = copy_text(first_words[i]);
    for (const struct option_spec *option = recording_option_specs; option->name; option++) {
        if (!option_given(arguments, option->name))
            continue;
        *ARRAY_PUSH(words) = format_text("--%s", option->name);
        if (option->type != OPTION_FLAG)
            *ARRAY_PUSH(words) = copy_text(option_text(arguments, option->name));
    }
    for (; *more; more++)
        *ARRAY_PUSH(words) = copy_text(*more);
    *ARRAY_PUSH(words) = copy_text("--");
    for (; *command; command++)
        *ARRAY_PUSH(words) = copy_text(*command);
    *ARRAY_PUSH(words) = NULL;
    return words.items;
}

void own_recording_free_words(char **words)
{
    for (char **word = words; *word; word++)
        free(*word);
    free(words);
}
