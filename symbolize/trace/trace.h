/* What runs where in a compiled trace: the functions inlined at each machine instruction, and their current
 * bytecodes. It trusts nothing in the record that it is made from.
 * Only one thread may use it, for all traces. */
#pragma once

#include "symbolize/trace/model/record.h"

/* Valid as long as the trace. */
struct trace_place {
    /* Innermost first, and at least one. The last stands for the Lua frame at jit_base. */
    const struct trace_frame *frames;
    uint32_t count;
    /* The instruction belongs to the innermost frame, or to something inlined in it that
     * cannot be identified. */
    bool may_be_deeper;
    /* The instruction is a call through the FFI, not of a helper of the VM. */
    bool is_ffi_call;
};

/* The place of the instruction that holds the byte at `offset`: a FRAME_TRACE's position.
 * It analyses only the surroundings of that instruction. */
struct trace_place trace_place_at(struct trace *trace, uint32_t offset);

/* Where the interpreter goes on after an exit:
 * a FRAME_TRACE_EXIT's position, which may be POSITION_UNKNOWN. */
struct trace_place trace_place_of_exit(struct trace *trace, uint32_t exit);

/* Its instructions in order. This analyses the whole trace, and trace_place_at then answers from that. */
const struct trace_instruction *trace_instructions(struct trace *trace, size_t *count);
