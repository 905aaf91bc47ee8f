/* Tells of a command's death that the agent caused, or may have. */
#pragma once

#include <stdbool.h>

#include "contract/session.h"

/* `status` is as from wait. With `is_quiet`, a mere suspicion is left out. */
void explain_death(const struct session *session, const char *command, int status, bool is_quiet);
