/* Machine code as text. */
#pragma once

#include "symbolize/memory.h"

#include <stdbool.h>
#include <stdint.h>

struct machine_instruction {
    uint64_t address;
    uint32_t size;
    bool is_branch; /* a jump or a call */
    /* Where a direct branch goes, or an address that it loads and a later one may call; else 0. */
    uint64_t target;
    char text[96];
};

struct disassembly {
    ARRAY(struct machine_instruction) instructions;
};

/* The instructions cover every byte: one that starts no instruction stands alone, as data. */
void disassembly_init(struct disassembly *disassembly, const uint8_t *code, size_t size, uint64_t address);
void disassembly_deinit(struct disassembly *disassembly);
