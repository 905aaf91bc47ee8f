/* The calling thread's real signal mask, past every stand-in. Async-signal-safe. */
#pragma once

#include <signal.h>
#include <stdint.h>

/* In a mask as the kernel has it. */
#define SIGPROF_BIT (UINT64_C(1) << (SIGPROF - 1))

/* As sigprocmask. Returns the old mask. */
uint64_t change_signal_mask(int how, uint64_t mask);
