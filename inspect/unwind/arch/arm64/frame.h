/* What unwinding needs to know of the processor's calling convention. */
#pragma once

#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <ucontext.h>

#include "contract/arch/registers.h"
#include "inspect/arch/signature.h"

/* The registers that a rule restores. */
enum {
    SAVED_PC,
    SAVED_X19,
    SAVED_X20,
    SAVED_FP = SAVED_X19 + REGISTER_FP - REGISTER_X19,
    UNWIND_SAVED_COUNT
};

static const uint8_t saved_numbers[UNWIND_SAVED_COUNT] = {
    REGISTER_PC,  REGISTER_X19, REGISTER_X20, REGISTER_X21, REGISTER_X22, REGISTER_X23,
    REGISTER_X24, REGISTER_X25, REGISTER_X26, REGISTER_X27, REGISTER_X28, REGISTER_FP};

enum {
    /* The unwind table's column for the return address. */
    REGISTER_RETURN_ADDRESS = REGISTER_LR,
    /* Only a function that returns to where an exception is caught saves the first and not the second. The
     * loader's trampolines save both. */
    REGISTER_EXCEPTION = REGISTER_X0,
    REGISTER_NOT_EXCEPTION = REGISTER_X4,
    /* From the stack pointer in a signal's frame: to the mcontext_t, and to the stack pointer in that. */
    SIGNAL_CONTEXT_OFFSET = sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext),
    SIGNAL_SP_OFFSET = SIGNAL_CONTEXT_OFFSET + offsetof(mcontext_t, sp),
    /* How much of an mcontext_t registers_from_context reads. */
    SIGNAL_REGISTERS_SIZE = offsetof(mcontext_t, pstate)
};
