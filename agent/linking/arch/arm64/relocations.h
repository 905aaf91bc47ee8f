#pragma once

#include <elf.h>
#include <stdbool.h>

/* Whether a relocation of this type fills a GOT entry with the address of a symbol. */
static inline bool relocation_fills_got(uint64_t type)
{
    return type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_GLOB_DAT;
}
