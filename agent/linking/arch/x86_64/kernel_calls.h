/* The kernel's calling conventions. Async-signal-safe. */
#pragma once

#include <sys/syscall.h>

/* Returns -errno on failure. */
static inline long kernel_call(long number, long a, long b, long c, long d, long e, long f)
{
    register long r10 __asm__("r10") = d;
    register long r8 __asm__("r8") = e;
    register long r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

/* Like clone(), but returns -errno on failure. Before glibc 2.24, a child of libc's clone() overwrites the
 * process and thread ids that libc has cached, and with CLONE_VM those are the host's. `stack` is the top of
 * the child's stack, aligned to 16. */
static inline long kernel_clone(int (*run)(void *), void *stack, unsigned long flags, void *argument)
{
    long result = SYS_clone;
    register void *r12 __asm__("r12") = argument;
    __asm__ volatile("syscall\n"
                     "test %%eax, %%eax\n"
                     "jnz 1f\n"
                     "mov %%r12, %%rdi\n"
                     "call *%%rbx\n"
                     "mov %%eax, %%edi\n"
                     "mov %[exit], %%eax\n"
                     "syscall\n"
                     "1:"
                     : "+a"(result)
                     : "D"(flags), "S"(stack), "b"(run), "r"(r12), [exit] "i"(SYS_exit)
                     : "rcx", "r11", "cc", "memory");
    return result;
}
