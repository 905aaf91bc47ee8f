#include "agent/state/signal_mask.h"

#include <sys/syscall.h>
#include <unistd.h>

uint64_t change_signal_mask(int how, uint64_t mask)
{
    uint64_t old = 0;
    syscall(SYS_rt_sigprocmask, how, &mask, &old, sizeof mask);
    return old;
}
