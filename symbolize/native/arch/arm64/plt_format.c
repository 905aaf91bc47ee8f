/* A stub is these instructions, of which those in brackets depend on the linker and its options:
 *
 *     [bti c]  adrp x16, PAGE  ldr x17, [x16, OFFSET]  [add x16, x16, OFFSET]  [autia1716]  br x17  [nop...]
 */
#include "symbolize/native/arch/plt_format.h"

#include <stdbool.h>
#include <string.h>

#define BTI_C 0xd503245fU
#define AUTIA1716 0xd503219fU
#define BR_X17 0xd61f0220U
#define NOP 0xd503201fU
#define ADRP_X16 0x90000010U
#define LDR_X17_X16 0xf9400211U
#define ADD_X16_X16 0x91000210U

#define PAGE_BITS 0x60ffffe0U
#define OFFSET_BITS 0x003ffc00U

struct code_cursor {
    const uint8_t *code;
    size_t size, at;
    uint32_t last; /* the instruction that was last taken */
};

/* Steps over the next instruction if it is `expected`, whatever its `operand_bits` are. */
static bool take(struct code_cursor *cursor, uint32_t expected, uint32_t operand_bits)
{
    uint32_t instruction = 0;
    if (cursor->at + sizeof instruction > cursor->size)
        return false;
    memcpy(&instruction, cursor->code + cursor->at, sizeof instruction);
    if ((instruction & ~operand_bits) != expected)
        return false;
    cursor->last = instruction;
    cursor->at += sizeof instruction;
    return true;
}

/* adrp counts in steps of 4 KB, whatever the size of a page is. */
static uint64_t page_of_adrp(uint32_t instruction, uint64_t address)
{
    const uint64_t sign = 1 << 20;
    uint64_t pages = (instruction >> 5 & 0x7ffff) << 2 | (instruction >> 29 & 3);
    return ((address >> 12) + (pages ^ sign) - sign) << 12;
}

/* Steps over a stub and returns its GOT entry. Returns 0 for any other code. */
static uint64_t take_stub(struct code_cursor *cursor, uint64_t section_address)
{
    take(cursor, BTI_C, 0);
    uint64_t address = section_address + cursor->at;
    if (!take(cursor, ADRP_X16, PAGE_BITS))
        return 0;
    uint64_t page = page_of_adrp(cursor->last, address);
    if (!take(cursor, LDR_X17_X16, OFFSET_BITS))
        return 0;
    uint64_t got_entry = page + ((cursor->last & OFFSET_BITS) >> 10) * sizeof(uint64_t);
    take(cursor, ADD_X16_X16, OFFSET_BITS);
    take(cursor, AUTIA1716, 0);
    if (!take(cursor, BR_X17, 0))
        return 0;
    while (take(cursor, NOP, 0))
        continue;
    return got_entry;
}

static void find_stubs(struct plt_stubs *stubs, const GElf_Shdr *section, const uint8_t *code, size_t size)
{
    for (size_t at = 0; at < size;) {
        struct code_cursor cursor = {.code = code, .size = size, .at = at};
        uint64_t got_entry = take_stub(&cursor, section->sh_addr);
        if (got_entry)
            *ARRAY_PUSH(stubs->list) = (struct plt_stub){section->sh_addr + at, cursor.at - at, got_entry};
        at = got_entry ? cursor.at : at + sizeof cursor.last;
    }
}

const struct plt_format arm64_plt = {.jump_slot = R_AARCH64_JUMP_SLOT,
                                     .global_data = R_AARCH64_GLOB_DAT,
                                     .indirect = R_AARCH64_IRELATIVE,
                                     .find_stubs = find_stubs};
