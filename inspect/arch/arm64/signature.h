#pragma once

#include <stdint.h>

/* A return address without the signature that pointer authentication puts in its high bits.
 *
 * XPACLRI knows how many bits this kernel gives an address. It does nothing on a processor without the
 * feature, where the mask still serves for a core file from one that has it. */
static inline uint64_t without_signature(uint64_t return_address)
{
    register uint64_t link __asm__("x30") = return_address;
    __asm__("hint #7" : "+r"(link));
    return link & ((UINT64_C(1) << 48) - 1);
}
