#pragma once

#include <signal.h>

/* Like pthread_sigmask, through `next`, but it only pretends to block the sampling signal. */
int change_mask(__typeof__(&pthread_sigmask) next, int how, const sigset_t *set, sigset_t *old);
