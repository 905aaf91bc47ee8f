/* The numbers of the processor's registers. */
#pragma once

#include <elf.h>

/* In DWARF's order. */
enum register_number {
    REGISTER_X0,
    REGISTER_X1,
    REGISTER_X2,
    REGISTER_X3,
    REGISTER_X4,
    REGISTER_X8 = 8,
    REGISTER_X10 = 10,
    REGISTER_X16 = 16,
    REGISTER_X17,
    REGISTER_X19 = 19,
    REGISTER_X20,
    REGISTER_X21,
    REGISTER_X22,
    REGISTER_X23,
    REGISTER_X24,
    REGISTER_X25,
    REGISTER_X26,
    REGISTER_X27,
    REGISTER_X28,
    REGISTER_FP,
    REGISTER_LR,
    REGISTER_SP,
    REGISTER_PC,
    REGISTER_COUNT
};

enum {
    ELF_MACHINE = EM_AARCH64,
    /* Register numbers below this are the general-purpose registers. */
    GENERAL_REGISTER_COUNT = REGISTER_PC,
    CALLEE_SAVED_REGISTERS = (1 << REGISTER_LR) - (1 << REGISTER_X19),
    /* Where the interpreter usually has BASE. */
    REGISTER_BASE = REGISTER_X19,
    /* In bytes. LuaJIT counts some offsets into machine code in these. */
    CODE_UNIT_SIZE = 4
};
