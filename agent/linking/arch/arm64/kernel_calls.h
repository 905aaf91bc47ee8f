/* The kernel's calling conventions. Async-signal-safe. */
#pragma once

#include <sys/syscall.h>

/* Returns -errno on failure. */
static inline long kernel_call(long number, long a, long b, long c, long d, long e, long f)
{
    register long x0 __asm__("x0") = a;
    register long x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = d;
    register long x4 __asm__("x4") = e;
    register long x5 __asm__("x5") = f;
    register long x8 __asm__("x8") = number;
    __asm__ volatile("svc #0" : "+r"(x0) : "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5), "r"(x8) : "memory");
    return x0;
}

/* Like clone(), but returns -errno on failure. Before glibc 2.24, a child of libc's clone() overwrites the
 * process and thread ids that libc has cached, and with CLONE_VM those are the host's. `stack` is the top of
 * the child's stack, aligned to 16. */
static inline long kernel_clone(int (*run)(void *), void *stack, unsigned long flags, void *argument)
{
    register long x0 __asm__("x0") = (long)flags;
    register void *x1 __asm__("x1") = stack;
    register long x8 __asm__("x8") = SYS_clone;
    __asm__ volatile("svc #0\n"
                     "cbnz x0, 1f\n"
                     "mov x0, %[argument]\n"
                     "blr %[run]\n"
                     "mov x8, %[exit]\n"
                     "svc #0\n"
                     "1:"
                     : "+&r"(x0)
                     : "r"(x1), "r"(x8), [run] "r"(run), [argument] "r"(argument), [exit] "i"(SYS_exit)
                     : "memory");
    return x0;
}
