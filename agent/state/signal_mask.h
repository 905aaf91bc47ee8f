/* The signal that takes samples, and the calling thread's real signal mask. Async-signal-safe. */
#pragma once

#include <signal.h>
#include <stdint.h>
#include <string.h>

#include "contract/settings.h"

/* It is chosen before the handler is installed, and never changes after that. */
void sampling_signal_choose(enum signal_choice choice);
enum signal_choice sampling_signal_choice(void);
int sampling_signal(void);

/* In a mask as the kernel has it. */
static inline uint64_t signal_bit(int number)
{
    return UINT64_C(1) << (number - 1);
}

static inline uint64_t sampling_signal_bit(void)
{
    return signal_bit(sampling_signal());
}

static inline uint64_t kernel_mask(const sigset_t *set)
{
    uint64_t mask;
    memcpy(&mask, set, sizeof mask);
    return mask;
}

static inline void set_kernel_mask(sigset_t *set, uint64_t mask)
{
    memcpy(set, &mask, sizeof mask);
}

/* Like sigprocmask, but bypasses every stand-in. Returns the old mask. */
uint64_t change_signal_mask(int how, uint64_t mask);
