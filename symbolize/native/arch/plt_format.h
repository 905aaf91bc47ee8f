/* How a processor's linkers write the PLT. The file's own header says which of these applies. */
#pragma once

#include "base/allocate.h"

#include <gelf.h>

struct plt_stub {
    uint64_t start, size;
    uint64_t got_entry; /* through which it jumps */
};

struct plt_stubs {
    ARRAY(struct plt_stub) list;
};

struct plt_format {
    uint32_t jump_slot, global_data, indirect; /* the types of the relocations that fill a stub's GOT entry */
    /* Adds the stubs in the `size` bytes of a section. */
    void (*find_stubs)(struct plt_stubs *stubs, const GElf_Shdr *section, const uint8_t *code, size_t size);
};

extern const struct plt_format x86_64_plt, arm64_plt;
