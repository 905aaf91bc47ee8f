/* Finds runs of instructions in the interpreter's code. */
#pragma once

#include "inspect/arch/arm64/instruction.h"
#include "inspect/layout/search.h"

enum {
    MAX_PATTERN_WORDS = 4
};

/* An instruction matches if it has `bits` in all places but those of `free`. A pattern ends at a zero. */
struct word_pattern {
    uint32_t bits, free;
};

/* clang-format off */
#define ANY_WORD {1, UINT32_MAX}
#define EXACTLY(bits) {bits, 0}
/* These have any offset or constant. */
#define WITH_FIELD(bits, value, base, field) {(bits) | (base) << 5 | (value), field}
#define LOAD_X(value, base) WITH_FIELD(0xf9400000, value, base, 0x3ffc00)
#define LOAD_W(value, base) WITH_FIELD(0xb9400000, value, base, 0x3ffc00)
#define LOAD_BYTE(value, base) WITH_FIELD(0x39400000, value, base, 0x3ffc00)
#define LOAD_X_BELOW(value, base) WITH_FIELD(0xf8400000, value, base, 0x1ff000)
#define LOAD_PAIR(first, second, base) WITH_FIELD(0xa9400000 | (second) << 10, first, base, 0x3f8000)
#define STORE_X(value, base) WITH_FIELD(0xf9000000, value, base, 0x3ffc00)
#define STORE_W(value, base) WITH_FIELD(0xb9000000, value, base, 0x3ffc00)
#define ADD_CONSTANT(to, from) WITH_FIELD(0x91000000, to, from, 0x3ffc00)
#define SUBTRACT_CONSTANT(to, from) WITH_FIELD(0xd1000000, to, from, 0x3ffc00)

/* The start of the dispatch that ends each handler: ldr w16, [x21], #4; add x9, x22, w16, uxtb #3. */
#define FETCH EXACTLY(0xb84046b0)
#define INDEX_DISPATCH_TABLE EXACTLY(0x8b300ec9)
/* clang-format on */

/* Returns the next match, or NULL. `code` starts at an instruction. */
const uint8_t *words_find(struct span code, const struct word_pattern pattern[MAX_PATTERN_WORDS]);

/* True if there is a match, and the instruction at `index` has the same offset or constant in all of them. */
bool words_unanimous(struct span code, const struct word_pattern pattern[MAX_PATTERN_WORDS], size_t index,
                     int32_t *operand);
