/* Tells LuaJIT's interpreter from other long functions. */
#include "inspect/layout/arch/x86_64/pattern.h"
#include "inspect/layout/interpreter.h"

/* An FDE: length, CIE, start, size, augmentation's length (0 here), instructions. */
enum {
    FDE_SIZE_OFFSET = 12,
    FDE_AUGMENTATION_OFFSET = 16,
    DW_CFA_DEF_CFA_OFFSET = 0x0e,
    MAX_UNCOVERED_SIZE = 2 * VM_MAX_INTERPRETER_SIZE,
};

/* vm_call's start: push rbp, rbx, r15 and r14, in a build without unwind tables also r13 and r12;
 * sub rsp, N. */
static const struct {
    const char *pattern;
    uint32_t pushed_size; /* with the return address */
} prologues[] = {
    {"55 53 41 57 41 56 48 83 EC #1", 5 * 8},
    {"55 53 41 57 41 56 41 55 41 54 48 83 EC #1", 7 * 8},
};

/* The start of ISLT, the first handler:
 * both operands are loaded (GC64), or the first one's tag is compared. */
static const char *const first_handlers[] = {"4C 8B 1C CA 48 8B 2C C2", "81 7C CA 04 FF FF FE FF"};
static const uint8_t endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa};

/* movzx ebp, al; add rbx, 4: a part of the dispatch that ends each handler. */
static bool dispatches(struct span code)
{
    int32_t unused;
    struct span copy = code;
    return pattern_next(&code, "0F B6 E8 48 83 C3 04", &unused) ||
           pattern_next(&copy, "0F B6 E8 83 C3 04", &unused);
}

static bool accept_code(struct span code, struct recognized_interpreter *out)
{
    if (span_size(code) < MIN_INTERPRETER_SIZE || span_size(code) > VM_MAX_INTERPRETER_SIZE ||
        !dispatches(code))
        return false;
    for (size_t i = 0; i < sizeof prologues / sizeof *prologues; i++) {
        int32_t reserved;
        if (!pattern_unanimous(code, prologues[i].pattern, &reserved) || reserved <= 0)
            continue;
        *out = (struct recognized_interpreter){code, prologues[i].pushed_size + (uint32_t)reserved};
        return true;
    }
    return false;
}

/* With LUAJIT_NO_UNWIND the interpreter has no unwind entry, and lies in a gap between two others. */
static bool find_in_gap(struct span gap, struct recognized_interpreter *out)
{
    if (span_size(gap) < MIN_INTERPRETER_SIZE || span_size(gap) > MAX_UNCOVERED_SIZE)
        return false;
    for (size_t i = 0; i < sizeof first_handlers / sizeof *first_handlers; i++) {
        struct span code = gap;
        int32_t unused;
        if (!pattern_next(&code, first_handlers[i], &unused))
            continue;
        code.start--;
        if (code.start - gap.start >= (ptrdiff_t)sizeof endbr64 &&
            memcmp(code.start - sizeof endbr64, endbr64, sizeof endbr64) == 0)
            code.start -= sizeof endbr64;
        if (accept_code(code, out))
            return true;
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
    /* A compiler's function starts by building its frame. The interpreter has its whole frame throughout. */
    const uint8_t *augmentation = entry.start + FDE_AUGMENTATION_OFFSET;
    if (augmentation[0] == 0 && augmentation[1] == DW_CFA_DEF_CFA_OFFSET &&
        accept_code((struct span){code.start, code.start + covered}, out))
        return true;
    return find_in_gap((struct span){code.start + covered, code.end}, out);
}
