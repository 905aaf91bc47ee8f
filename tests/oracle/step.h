/* One stepped instruction, and what the product said of it. */
#pragma once

#include "contract/frame.h"
#include "contract/vm_state.h"
#include "tests/oracle/stacks.h"

enum code_area {
    AREA_INTERPRETER,
    AREA_TRACE,
    AREA_STUB, /* other generated code */
    AREA_NATIVE
};

struct answer {
    stack_id stack;
    stack_id inner_end; /* the frames inside [truncated], if there is that; `stack` has those outside */
    /* The trace model said that the innermost frame may stand for something inlined in it. */
    bool may_be_deeper;
    bool is_unknown;
    uint8_t unknown_reason;
    uint8_t state;
    uint16_t trace;
    uint32_t trace_position;
};

struct step {
    vm_address pc;
    enum code_area area;
    bool is_unwinding;     /* an error has been thrown since the last dispatch */
    bool enters_compiler;  /* the first instruction of a call from the interpreter to the compiler */
    uint32_t wrong_native; /* 0, or the number of the first native frame that is wrong or out of place */
    struct answer answer;
};

enum verdict {
    VERDICT_RIGHT,
    VERDICT_CALLER, /* in a trace: right as far as it goes, without the innermost line or functions */
    VERDICT_UNKNOWN,
    VERDICT_WRONG,
    VERDICT_COUNT
};
