#include "inspect/memory/arch/guarded_load.h"

#include <string.h>

bool guarded_copy(uint64_t address, void *out, size_t size)
{
    /* rep movsb takes long to start, and most copies are of a few words. */
    enum {
        LONG_COPY = 256
    };
    uint8_t *next = out;
    for (uint64_t word; size >= sizeof word && size < LONG_COPY; size -= sizeof word) {
        if (!guarded_load_word(address, &word))
            return false;
        memcpy(next, &word, sizeof word);
        address += sizeof word;
        next += sizeof word;
    }
    if (size)
        __asm__ volatile(GUARDED("rep movsb") : "+S"(address), "+D"(next), "+c"(size) : : "memory");
    return size == 0;
}

bool guarded_load_recover(mcontext_t *context)
{
    size_t size = fixup_size_at((uint64_t)context->gregs[REG_RIP]);
    context->gregs[REG_RIP] += (greg_t)size;
    return size != 0;
}
