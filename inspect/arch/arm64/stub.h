#pragma once

#include "inspect/memory/reader.h"

enum stub_kind {
    STUB_OTHER,
    STUB_WHOLE_EXIT,
    STUB_REST_OF_EXIT,
    STUB_TO_SIDE_TRACE
};

/* An exit stub or the stub of an FFI callback, from some instruction to its end. */
struct stub {
    vm_address target;
    enum stub_kind kind;
    uint16_t trace, exit; /* of an exit */
};

/* Whether it is followed from the instruction that a failed guard jumps to. */
static inline bool stub_is_whole_exit(struct stub stub)
{
    return stub.kind == STUB_WHOLE_EXIT;
}

/* Whether it is an exit's, and has been patched to go to a side trace. */
static inline bool stub_enters_trace(struct stub stub)
{
    return stub.kind == STUB_TO_SIDE_TRACE;
}
