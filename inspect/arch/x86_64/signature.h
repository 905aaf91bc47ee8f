#pragma once

#include <stdint.h>

/* This processor does not sign return addresses. */
static inline uint64_t without_signature(uint64_t return_address)
{
    return return_address;
}
