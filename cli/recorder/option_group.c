#include "cli/recorder/option_group.h"

#include <stdlib.h>

#include "base/allocate.h"
#include "contract/option_text.h"
#include "inspect/layout/check_options.h"

#define IF_CHOICE(kind, then, otherwise)                                                                     \
    ((int)RECORDING_##kind == (int)RECORDING_CHOICE ? (then) : (otherwise))
#define SPEC_ROW(kind, name, letter, member, value, least, most, default_value, help)                        \
    {name,                                                                                                   \
     letter,                                                                                                 \
     OPTION_##kind,                                                                                          \
     IF_CHOICE(kind, NULL, value),                                                                           \
     help,                                                                                                   \
     default_value,                                                                                          \
     IF_CHOICE(kind, value, NULL),                                                                           \
     least,                                                                                                  \
     most},

/* NOLINTNEXTLINE(bugprone-branch-clone): a flag has neither a value's name nor choices */
const struct option_spec recording_option_specs[] = {RECORDING_OPTIONS(SPEC_ROW){0}};

bool recording_options_from_arguments(const struct arguments *arguments, struct recording_options *options,
                                      struct option_error *error)
{
    recording_options_init(options);
    for (const struct recording_option *option = recording_option_table; option->name; option++) {
        if (!option_given(arguments, option->name))
            continue;
        const char *value = option->kind == RECORDING_FLAG ? "1" : option_text(arguments, option->name);
        char *spelling = format_text("--%s", option->name);
        bool valid = recording_option_set(options, option, spelling, value, error);
        free(spelling);
        if (!valid)
            return false;
    }
    return recording_options_check(options, error);
}
