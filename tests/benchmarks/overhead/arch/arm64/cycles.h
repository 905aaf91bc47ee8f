#pragma once

#include <stdint.h>

/* Programs may not count cycles here. This is the system's timer, scaled to about 2 GHz. */
static inline uint64_t read_cycles(void)
{
    uint64_t count, frequency;
    __asm__ volatile("isb\nmrs %0, cntvct_el0\nmrs %1, cntfrq_el0" : "=r"(count), "=r"(frequency));
    return count * (2000000000 / frequency);
}
