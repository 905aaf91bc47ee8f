/* The SIGPROF handler. It runs with every signal blocked. */
#pragma once

#include <signal.h>

void handle_sigprof(int number, siginfo_t *signal, void *context);
