/* The handler of the sampling signal. It runs with every signal blocked. */
#pragma once

#include <signal.h>

void handle_sampling_signal(int number, siginfo_t *signal, void *context);
