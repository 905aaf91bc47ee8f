#include "agent/state/signal_mask.h"

#include <sys/syscall.h>
#include <unistd.h>

static enum signal_choice chosen;

void sampling_signal_choose(enum signal_choice choice)
{
    chosen = choice;
}

enum signal_choice sampling_signal_choice(void)
{
    return chosen;
}

int sampling_signal(void)
{
    return signal_choice_number(chosen);
}

uint64_t change_signal_mask(int how, uint64_t mask)
{
    uint64_t old = 0;
    syscall(SYS_rt_sigprocmask, how, &mask, &old, sizeof mask);
    return old;
}
