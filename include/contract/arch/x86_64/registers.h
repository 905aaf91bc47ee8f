/* The numbers of the processor's registers. */
#pragma once

#include <elf.h>

/* In DWARF's order. */
enum register_number {
    REGISTER_RAX,
    REGISTER_RDX,
    REGISTER_RCX,
    REGISTER_RBX,
    REGISTER_RSI,
    REGISTER_RDI,
    REGISTER_RBP,
    REGISTER_SP,
    REGISTER_R8,
    REGISTER_R9,
    REGISTER_R10,
    REGISTER_R11,
    REGISTER_R12,
    REGISTER_R13,
    REGISTER_R14,
    REGISTER_R15,
    REGISTER_PC,
    REGISTER_COUNT
};

enum {
    ELF_MACHINE = EM_X86_64,
    /* Register numbers below this are the general-purpose registers. */
    GENERAL_REGISTER_COUNT = REGISTER_PC,
    CALLEE_SAVED_REGISTERS = 1 << REGISTER_RBX | 1 << REGISTER_RBP | 1 << REGISTER_R12 | 1 << REGISTER_R13 |
                             1 << REGISTER_R14 | 1 << REGISTER_R15,
    /* Where the interpreter usually has BASE. */
    REGISTER_BASE = REGISTER_RDX,
    /* In bytes. LuaJIT counts some offsets into machine code in these. */
    CODE_UNIT_SIZE = 1
};
