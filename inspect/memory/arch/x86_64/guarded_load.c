#include "inspect/memory/arch/guarded_load.h"

#include <string.h>

struct table_entry {
    int32_t start; /* from the entry to the instruction */
    int32_t size;
};

/* NOLINTNEXTLINE(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp): the linker's names */
extern const struct table_entry __start_guarded_loads[] __attribute__((visibility("hidden")));
/* NOLINTNEXTLINE(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */
extern const struct table_entry __stop_guarded_loads[] __attribute__((visibility("hidden")));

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
    for (const struct table_entry *entry = __start_guarded_loads; entry < __stop_guarded_loads; entry++) {
        if ((intptr_t)entry + entry->start == context->gregs[REG_RIP]) {
            context->gregs[REG_RIP] += entry->size;
            return true;
        }
    }
    return false;
}
