/* Loads that a SIGSEGV or SIGBUS handler can turn into failed reads. Each adds its instruction to a fixup
 * table, from which guarded_load_recover finds where to resume. Async-signal-safe. */
#pragma once

#include "inspect/memory/fixup_table.h"

/* User addresses lie below this, even with five levels of page tables. */
#define USER_ADDRESS_END (UINT64_C(1) << 56)

#define BYTES_AT(address, size) "m"(*(const char(*)[size])(address))

/* `size` is 1, 2, 4 or 8. A load that faults gives 0. */
static inline __attribute__((always_inline)) uint64_t guarded_load(uint64_t address, size_t size)
{
    uint64_t value = 0;
    if (size == 8)
        __asm__ volatile(GUARDED("movq %1, %0") : "+r"(value) : BYTES_AT(address, 8));
    else if (size == 4)
        __asm__ volatile(GUARDED("movl %1, %k0") : "+r"(value) : BYTES_AT(address, 4));
    else if (size == 2)
        __asm__ volatile(GUARDED("movzwl %1, %k0") : "+r"(value) : BYTES_AT(address, 2));
    else
        __asm__ volatile(GUARDED("movzbl %1, %k0") : "+r"(value) : BYTES_AT(address, 1));
    return value;
}

static inline __attribute__((always_inline)) bool guarded_load_word(uint64_t address, uint64_t *out)
{
    uint64_t value = 0;
    bool is_loaded = false;
    __asm__ volatile(GUARDED("movq %2, %0\nmovb $1, %1")
                     : "+r"(value), "+r"(is_loaded)
                     : BYTES_AT(address, 8));
    *out = value;
    return is_loaded;
}
