/* Machine code as text. Any build decodes the code of every processor, because captures travel. */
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

/* `machine` is ELF's number for the processor. The instructions cover every byte: what cannot be decoded is
 * "(not decoded)". */
void disassembly_init(struct disassembly *disassembly, uint32_t machine, const uint8_t *code, size_t size,
                      uint64_t address);
void disassembly_deinit(struct disassembly *disassembly);
