#pragma once

#include <stdint.h>

/* What rt_sigaction takes, which is not libc's struct sigaction. */
struct kernel_action {
    void (*handler)(int);
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
};
