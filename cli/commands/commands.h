/* Every command, in the order of --help. */
#pragma once

#include "cli/options/command.h"

/* clang-format off */
#define COMMANDS(ROW) \
    ROW(record) \
    ROW(report) \
    ROW(annotate) \
    ROW(view) \
    ROW(export) \
    ROW(diff) \
    ROW(top) \
    ROW(dump) \
    ROW(heap) \
    ROW(info) \
    ROW(doctor) \
    ROW(recorder) \
    /* end */
/* clang-format on */

#define COMMAND_DECLARATION(name) extern const struct command name##_command;
COMMANDS(COMMAND_DECLARATION)

/* Ends with NULL. */
extern const struct command *const commands[];
