#include "cli/commands/commands.h"

#define COMMAND_ENTRY(name) &name##_command,
const struct command *const commands[] = {COMMANDS(COMMAND_ENTRY) NULL};
