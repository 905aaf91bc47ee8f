/* Machine code as text. */
#pragma once

#include "base/allocate.h"

#include <stdint.h>

struct disassembled_instruction {
    uint64_t address;
    uint32_t size;
    uint64_t target; /* of a direct jump or call; else 0 */
    char text[96];
};

struct disassembly {
    ARRAY(struct disassembled_instruction) instructions;
};

/* The instructions cover every byte: what cannot be decoded is "(not decoded)". */
void disassembly_init(struct disassembly *disassembly, const uint8_t *code, size_t size, uint64_t address);
void disassembly_deinit(struct disassembly *disassembly);
