#pragma once

#include "inspect/memory/reader.h"

/* An exit stub or the stub of an FFI callback, from some instruction to its end. */
struct stub {
    vm_address target;
    uint32_t push_count;
    uint8_t pushed[2]; /* the constants among what is still to be pushed */
};

/* Whether it is followed from the instruction that a failed guard jumps to. */
static inline bool stub_is_whole_exit(struct stub stub)
{
    return stub.push_count == sizeof stub.pushed;
}

/* Whether it is an exit's, and has been patched to go to a side trace. Here the guards themselves are. */
static inline bool stub_enters_trace(struct stub stub)
{
    (void)stub;
    return false;
}
