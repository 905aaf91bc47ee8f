#include "inspect/unwind/arch/arm64/way_out.h"

#include "base/hash.h"
#include "inspect/arch/arm64/instruction.h"

enum {
    MAX_TRIES = 12,
    MAX_STEPS = 400,
    MAX_PUSHED = 16,
    LARGEST_FRAME = 1 << 24,
    WORD = 8
};

/* Where a register's present value was when the way began. */
struct origin {
    enum {
        ORIGIN_REGISTER,
        ORIGIN_STACK,
        ORIGIN_LOST
    } kind;
    int32_t offset;
};

/* The state along one path through the code, from the instruction in question to a return. */
struct way {
    /* `sp` and all other offsets count from the value that the register `base` had when the way began. */
    uint8_t base;
    int32_t sp;
    struct origin origins[UNWIND_SAVED_COUNT];
    /* What the way itself has saved, in a prologue that was still to run. */
    unsigned pushed_count;
    struct pushed {
        int32_t offset;
        int index;
        struct origin origin;
    } pushed[MAX_PUSHED];
};

struct unwind_rule rule_with_nothing_saved(int32_t frame_size)
{
    struct unwind_rule rule = {.kind = UNWIND_TO_CALLER, .cfa_base = REGISTER_SP, .cfa_offset = frame_size};
    for (int i = 0; i < UNWIND_SAVED_COUNT; i++)
        rule.saved[i].base = saved_column(i);
    return rule;
}

static struct origin loaded_from(const struct way *way, int index, int32_t offset)
{
    for (unsigned i = way->pushed_count; i-- > 0;)
        if (way->pushed[i].offset == offset)
            return way->pushed[i].index == index ? way->pushed[i].origin
                                                 : (struct origin){.kind = ORIGIN_LOST};
    return (struct origin){ORIGIN_STACK, offset};
}

static bool follow_registers(struct way *way, uint32_t word)
{
    struct access access = access_of(word);
    bool is_on_stack = access.base == REGISTER_SP && access.size == WORD && !access.is_indexed;
    uint64_t written = registers_written_by(word);
    for (int i = 0; i < UNWIND_SAVED_COUNT; i++) {
        unsigned number = saved_column(i);
        int32_t offset = way->sp + access.offset + (access.registers[0] == number ? 0 : WORD);
        if (!is_on_stack || !access_moves(&access, number))
            way->origins[i].kind = written & REGISTER_BIT(number) ? ORIGIN_LOST : way->origins[i].kind;
        else if (access.is_load)
            way->origins[i] = loaded_from(way, i, offset);
        else if (way->pushed_count < MAX_PUSHED)
            way->pushed[way->pushed_count++] = (struct pushed){offset, i, way->origins[i]};
        else
            return false;
    }
    return true;
}

static bool follow_stack_pointer(struct way *way, uint32_t word)
{
    struct sum sum = sum_of(word);
    if (!(registers_written_by(word) & REGISTER_BIT(REGISTER_SP)))
        return true;
    if (access_of(word).count || (sum.is_sum && sum.from == REGISTER_SP)) {
        way->sp += sum.is_sum ? sum.addend : access_of(word).movement;
        return way->sp > -LARGEST_FRAME && way->sp < LARGEST_FRAME;
    }
    /* A frame of variable size is dropped by copying the frame pointer. Earlier offsets are then void. */
    bool is_from_frame_pointer = sum.is_sum && sum.from == REGISTER_FP && way->base == REGISTER_SP &&
                                 way->origins[SAVED_FP].kind == ORIGIN_REGISTER;
    for (int i = 0; i < UNWIND_SAVED_COUNT; i++)
        way->origins[i].kind = way->origins[i].kind == ORIGIN_STACK ? ORIGIN_LOST : way->origins[i].kind;
    way->base = REGISTER_FP;
    way->sp = sum.addend;
    way->pushed_count = 0;
    return is_from_frame_pointer;
}

/* Fails if the return address is lost. That also rejects a way that has run past a call that never returns,
 * and into the next function. */
static bool make_rule(const struct way *way, struct unwind_rule *out)
{
    struct unwind_rule rule = rule_with_nothing_saved(way->sp);
    rule.cfa_base = way->base;
    rule.function_offset = 1; /* unknown, but not the start */
    for (int i = 0; i < UNWIND_SAVED_COUNT; i++) {
        struct origin origin = way->origins[i];
        int32_t offset = origin.offset - way->sp;
        if (origin.kind == ORIGIN_STACK && offset < 0 && offset >= INT16_MIN)
            rule.saved[i] = (struct saved_register){SAVED_BY_CFA, true, (int16_t)offset};
        else if (origin.kind != ORIGIN_REGISTER)
            rule.saved[i].base = SAVED_UNDEFINED;
    }
    if (way->sp < 0 || rule.saved[SAVED_PC].base == SAVED_UNDEFINED)
        return false;
    *out = rule;
    return true;
}

/* All ways to a return pop the same frame, so any will do. The bits of `choices` say, in turn, whether each
 * conditional branch is taken. */
static bool try_way(struct reader *reader, vm_address pc, uint64_t choices, struct unwind_rule *out)
{
    struct way way = {.base = REGISTER_SP};
    for (int step = 0; step < MAX_STEPS; step++) {
        uint32_t word;
        if (!reader_copy(reader, pc, &word, sizeof word) || is_trap(word))
            return false;
        struct branch branch = branch_of(word);
        if (branch.kind == BRANCH_RETURN)
            return branch.target_register == REGISTER_LR && make_rule(&way, out);
        if ((branch.kind == BRANCH_JUMP && branch.is_indirect) || !follow_registers(&way, word) ||
            !follow_stack_pointer(&way, word))
            return false;
        bool is_taken = branch.kind == BRANCH_JUMP || (branch.kind == BRANCH_IF && choices >> 63);
        choices = branch.kind == BRANCH_IF ? choices << 1 | choices >> 63 : choices;
        pc = member(pc, is_taken ? branch.distance : INSTRUCTION_SIZE);
    }
    return false;
}

void rule_by_way_out(struct reader *reader, vm_address pc, struct unwind_rule *out)
{
    vm_address start = pc & -(vm_address)INSTRUCTION_SIZE;
    if (start != pc && branch_of(read_u32(reader, start)).kind != BRANCH_CALL)
        return;
    for (uint64_t try = 0; try < MAX_TRIES; try++)
        if (try_way(reader, start, try * GOLDEN_MULTIPLIER, out))
            return;
}
