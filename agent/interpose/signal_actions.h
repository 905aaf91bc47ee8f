#pragma once

#include <signal.h>
#include <stdbool.h>

/* Whether the agent's handler must stay installed for this signal, whatever the host asks for. */
bool is_kept_by_agent(int number);

/* As sigaction, for such a signal. Every way of setting an action ends here. */
void change_action(int number, const struct sigaction *action, struct sigaction *old);
