#pragma once

#include <stdint.h>
#include <string.h>
#include <ucontext.h>

/* The low half of a vector register. They follow a header of 16 bytes, in the context's first record. */
static inline double vector_register(const mcontext_t *context, uint32_t number)
{
    double value;
    memcpy(&value, context->__reserved + 16 * (1 + (size_t)number), sizeof value);
    return value;
}
