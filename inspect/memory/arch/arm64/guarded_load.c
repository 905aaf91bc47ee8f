#include "inspect/memory/arch/guarded_load.h"

#include <string.h>

bool guarded_copy(uint64_t address, void *out, size_t size)
{
    uint8_t *next = out;
    for (uint64_t word; size >= sizeof word; size -= sizeof word) {
        if (!guarded_load_word(address, &word))
            return false;
        memcpy(next, &word, sizeof word);
        address += sizeof word;
        next += sizeof word;
    }
    for (; size; size--) {
        uint32_t byte = UINT32_MAX;
        __asm__ volatile(GUARDED("ldrb %w0, %1") : "+r"(byte) : BYTES_AT(address, 1));
        if (byte == UINT32_MAX)
            return false;
        *next++ = (uint8_t)byte;
        address++;
    }
    return true;
}

bool guarded_load_recover(mcontext_t *context)
{
    size_t size = fixup_size_at(context->pc);
    context->pc += size;
    return size != 0;
}
