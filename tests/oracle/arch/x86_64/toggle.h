#pragma once

/* Turns stepping on or off. */
static inline __attribute__((always_inline)) void stepping_toggle(void)
{
    __asm__ volatile("int3" ::: "memory");
}
