#pragma once

#include <signal.h>

/* As pthread_sigmask, through `next`, but the sampling signal only seems to become blocked. */
int change_mask(__typeof__(&pthread_sigmask) next, int how, const sigset_t *set, sigset_t *old);
