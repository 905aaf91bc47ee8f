#include "symbolize/native/arch/plt_format.h"

#include <string.h>

enum {
    SHORT_STUB = 8,
    LONG_STUB = 16
};

/* A stub is `[endbr64] [bnd] jmp *entry(%rip)`. Returns 0 for any other code. */
static uint64_t got_entry_of(const uint8_t *code, size_t size, uint64_t address)
{
    int32_t displacement = 0;
    size_t at = memcmp(code, "\xf3\x0f\x1e\xfa", 4) == 0 ? 4 : 0;
    at += code[at] == 0xf2;
    size_t end = at + 2 + sizeof displacement;
    if (end > size || code[at] != 0xff || code[at + 1] != 0x25)
        return 0;
    memcpy(&displacement, code + at + 2, sizeof displacement);
    return address + end + (uint64_t)displacement;
}

/* Some linkers do not state a stub's size. Then a short stub ends where the next one is found. */
static void find_stubs(struct plt_stubs *stubs, const GElf_Shdr *section, const uint8_t *code, size_t size)
{
    for (size_t at = 0; at + SHORT_STUB <= size; at += SHORT_STUB) {
        struct plt_stub stub = {.start = section->sh_addr + at};
        stub.size = section->sh_entsize == SHORT_STUB || at + LONG_STUB > size ? SHORT_STUB : LONG_STUB;
        stub.got_entry = got_entry_of(code + at, stub.size, stub.start);
        if (stub.got_entry)
            *ARRAY_PUSH(stubs->list) = stub;
    }
}

const struct plt_format x86_64_plt = {.jump_slot = R_X86_64_JUMP_SLOT,
                                      .global_data = R_X86_64_GLOB_DAT,
                                      .indirect = R_X86_64_IRELATIVE,
                                      .find_stubs = find_stubs};
