/* Tells LuaJIT's interpreter from other long functions. */
#include "inspect/layout/arch/arm64/words.h"
#include "inspect/layout/interpreter.h"

enum {
    FDE_SIZE_OFFSET = 12,
    MAX_UNCOVERED_SIZE = 2 * VM_MAX_INTERPRETER_SIZE
};

/* The start of ISLT, the first handler: ldr x0, [x19, x27, lsl #3]; ldrh w17, [x21, #2]. */
static const struct word_pattern first_handler[MAX_PATTERN_WORDS] = {EXACTLY(0xf87b7a60),
                                                                     EXACTLY(0x794006b1)};
static const struct word_pattern dispatch[MAX_PATTERN_WORDS] = {FETCH, INDEX_DISPATCH_TABLE};

/* vm_call lowers the stack pointer and then stores fp and lr. Before 2021 one instruction did both. */
static const struct word_pattern prologues[][MAX_PATTERN_WORDS] = {
    {SUBTRACT_CONSTANT(REGISTER_SP, REGISTER_SP), {0xa9007bfd, 0x3f8000}},
    {{0xa9807bfd, 0x3f8000}, EXACTLY(0x910003fd), {0xa90053f3, 0x3f8000}},
};

/* Accepts the code if the first handler starts within its first `searched_size` bytes. */
static bool accept_code(struct span code, size_t searched_size, struct recognized_interpreter *out)
{
    if (span_size(code) < MIN_INTERPRETER_SIZE)
        return false;
    const uint8_t *start = words_find((struct span){code.start, code.start + searched_size}, first_handler);
    if (!start)
        return false;
    /* BTI comes before it where branch targets are checked. */
    bool has_mark = start > code.start && (uint32_t)load_i32(start - INSTRUCTION_SIZE) == 0xd503249f;
    code.start = start - (has_mark ? INSTRUCTION_SIZE : 0);
    if (span_size(code) < MIN_INTERPRETER_SIZE || span_size(code) > VM_MAX_INTERPRETER_SIZE ||
        !words_find(code, dispatch))
        return false;
    for (size_t i = 0; i < sizeof prologues / sizeof *prologues; i++) {
        int32_t movement;
        if (words_unanimous(code, prologues[i], 0, &movement) && movement < 0) {
            *out = (struct recognized_interpreter){code, (uint32_t)-movement};
            return true;
        }
    }
    return false;
}

bool recognize_interpreter(struct span code, struct span entry, struct recognized_interpreter *out)
{
    if (span_size(entry) < UNWIND_ENTRY_HEAD_SIZE)
        return false;
    size_t covered = (uint32_t)load_i32(entry.start + FDE_SIZE_OFFSET);
    if (covered > span_size(code))
        return false;
    if (accept_code((struct span){code.start, code.start + covered}, 3 * (size_t)INSTRUCTION_SIZE, out))
        return true;
    /* With LUAJIT_NO_UNWIND the interpreter has no unwind entry, and lies in a gap between two others. */
    struct span gap = {code.start + covered, code.end};
    return span_size(gap) <= MAX_UNCOVERED_SIZE && accept_code(gap, span_size(gap), out);
}
