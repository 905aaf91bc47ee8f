/* Each trace is followed by the stubs of its exits:
 *
 *   common:  str lr, [sp];  bl handler;  mov w0, #trace
 *   exit 0:  bl common
 *   exit 1:  bl common ...
 *
 * The handler never returns. It learns both numbers from the two return addresses. */
#pragma once

#include "inspect/arch/arm64/instruction.h"
#include "inspect/arch/vm_frames.h"

static inline bool is_trace_number(uint32_t word)
{
    return (word & 0xffe0001f) == 0x52800000;
}

/* `number` is the address of the instruction that holds the trace's number. */
static inline struct trace_exit exit_of_stub(struct reader *reader, vm_address number,
                                             vm_address return_address)
{
    return (struct trace_exit){bit_field(read_u32(reader, number), 5, 16),
                               (uint32_t)((return_address - number) / INSTRUCTION_SIZE - 2)};
}
