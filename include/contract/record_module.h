#pragma once

#include <stdint.h>

enum {
    MODULE_MAX_BUILD_ID = 32,
    MODULE_CHECKED_BYTES = 1024
};

/* Frames give addresses in the module's ELF file: the run-time address less `bias`. */
struct record_module {
    uint64_t bias;
    uint64_t start, end; /* at run time */
    /* module_check() of the loaded .eh_frame_hdr. It detects a replaced file that has no build id. */
    uint64_t check;
    uint32_t checked_size; /* at most MODULE_CHECKED_BYTES */
    uint16_t slot;
    uint8_t holds_vm; /* LuaJIT is linked into it */
    uint8_t build_id_size;
    uint8_t build_id[MODULE_MAX_BUILD_ID];
    /* To the record's end, with no NUL, as the loader has it: empty for the executable,
     * "linux-vdso.so.1" for the vDSO, and perhaps relative. */
    char path[];
};

/* FNV-1a. */
static inline uint64_t module_check(const uint8_t *bytes, uint32_t size)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (uint32_t i = 0; i < size; i++)
        hash = (hash ^ bytes[i]) * UINT64_C(0x100000001b3);
    return hash;
}
