/* What unwinding needs to know of the processor's calling convention. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <ucontext.h>

#include "contract/arch/registers.h"
#include "inspect/arch/signature.h"

/* The registers that a rule restores. */
enum {
    SAVED_PC,
    SAVED_RBX,
    SAVED_RBP,
    SAVED_R12,
    SAVED_R13,
    SAVED_R14,
    SAVED_R15,
    UNWIND_SAVED_COUNT
};

static const uint8_t saved_numbers[UNWIND_SAVED_COUNT] = {
    REGISTER_PC, REGISTER_RBX, REGISTER_RBP, REGISTER_R12, REGISTER_R13, REGISTER_R14, REGISTER_R15};

enum {
    /* The unwind table's column for the return address. */
    REGISTER_RETURN_ADDRESS = REGISTER_PC,
    /* Only a function that returns to where an exception is caught saves the first and not the second. */
    REGISTER_EXCEPTION = REGISTER_RAX,
    REGISTER_NOT_EXCEPTION = REGISTER_SP,
    /* From the stack pointer in a signal's frame: to the mcontext_t, and to the stack pointer in that. */
    SIGNAL_CONTEXT_OFFSET = offsetof(ucontext_t, uc_mcontext),
    SIGNAL_SP_OFFSET = offsetof(ucontext_t, uc_mcontext.gregs[REG_RSP]),
    /* How much of an mcontext_t registers_from_context reads. */
    SIGNAL_REGISTERS_SIZE = sizeof(gregset_t)
};
