#include "symbolize/trace/machine/machine.h"

#include "inspect/arch/arm64/instruction.h"

enum {
    /* LuaJIT numbers the floating-point registers after the general ones. */
    FIRST_FLOAT_REGISTER = 32
};

/* The first row that matches holds. */
static const struct {
    uint32_t mask, bits;
    enum machine_kind kind;
    bool writes_float;
} operations[] = {
    {0xff20fc00, 0x1e200800, MACHINE_MULTIPLY, true},
    {0xff20fc00, 0x1e201800, MACHINE_DIVIDE, true},
    {0xff20fc00, 0x1e202800, MACHINE_ADD, true},
    {0xff20fc00, 0x1e203800, MACHINE_SUBTRACT, true},
    /* A product that is fused into a sum or a difference has no code of its own. */
    {0xff208000, 0x1f000000, MACHINE_ADD, true},
    {0xff008000, 0x1f008000, MACHINE_SUBTRACT, true},
    {0xff3ffc00, 0x1e204000, MACHINE_PLAIN, true},   /* fmov */
    {0xff3ffc00, 0x1e21c000, MACHINE_MATH, true},    /* fsqrt */
    {0xff3e7c00, 0x1e204000, MACHINE_BITS, true},    /* fabs, fneg */
    {0xff3e7c00, 0x1e224000, MACHINE_CONVERT, true}, /* fcvt */
    {0xff3c7c00, 0x1e244000, MACHINE_MATH, true},    /* frint */
    {0xff200c00, 0x1e200c00, MACHINE_MATH, true},    /* fcsel, for min and max */
    {0xff201fe0, 0x1e201000, MACHINE_PLAIN, true},   /* fmov of a constant */
    {0x9ff80c00, 0x0f000400, MACHINE_PLAIN, true},   /* movi */
    {0x3f000000, 0x1c000000, MACHINE_PLAIN, true},   /* ldr of a literal */
    {0x7f27fc00, 0x1e270000, MACHINE_PLAIN, true},   /* fmov from an integer's bits */
    {0x7f27fc00, 0x1e260000, MACHINE_PLAIN, false},  /* fmov to them */
    {0x7f26fc00, 0x1e220000, MACHINE_CONVERT, true}, /* scvtf, ucvtf */
    {0x7f20fc00, 0x1e200000, MACHINE_CONVERT, false},
    {0x7fe0ffe0, 0x2a0003e0, MACHINE_PLAIN, false}, /* mov */
    {0x3f00001f, 0x3100001f, MACHINE_PLAIN, false}, /* cmp, cmn */
    {0x3f00001f, 0x2b00001f, MACHINE_PLAIN, false},
    {0x1f800000, 0x11000000, MACHINE_INTEGER_ADD, false},
    {0x1f000000, 0x0b000000, MACHINE_INTEGER_ADD, false},
    {0x1f000000, 0x1b000000, MACHINE_INTEGER_MULTIPLY, false},
    {0x1f800000, 0x12000000, MACHINE_BITS, false}, /* logic */
    {0x1f000000, 0x0a000000, MACHINE_BITS, false},
    {0x1f000000, 0x13000000, MACHINE_BITS, false}, /* bit fields and shifts */
    {0x1fe00000, 0x1ac00000, MACHINE_BITS, false},
    {0, 0, MACHINE_PLAIN, false},
};

static struct machine_instruction classify_access(struct access access)
{
    if (!access.is_load)
        return (struct machine_instruction){access.base == REGISTER_SP ? MACHINE_SPILL : MACHINE_STORE,
                                            .written = NO_MACHINE_REGISTER};
    return (struct machine_instruction){
        MACHINE_PLAIN,
        .written = (uint8_t)(access.registers[0] + (access.is_vector ? FIRST_FLOAT_REGISTER : 0))};
}

static struct machine_instruction classify_operation(uint32_t word)
{
    size_t row = 0;
    while ((word & operations[row].mask) != operations[row].bits)
        row++;
    struct machine_instruction result = {operations[row].kind, .written = NO_MACHINE_REGISTER};
    if (operations[row].writes_float)
        result.written = (uint8_t)(FIRST_FLOAT_REGISTER + bit_field(word, 0, 5));
    else if (registers_written_by(word))
        result.written = (uint8_t)bit_field(word, 0, 5);
    return result;
}

/* The last guard of a loop is inverted: it jumps back, and the jump after it exits. */
static enum machine_kind classify_branch(const struct record_trace *record, struct branch branch,
                                         struct trace_instruction *out)
{
    if (!branch.is_indirect)
        out->target = record->code_address + out->offset + (uint64_t)branch.distance;
    if (branch.kind == BRANCH_CALL) {
        out->branch = TRACE_BRANCH_CALL;
        return MACHINE_CALL;
    }
    uint64_t target = out->target - record->code_address;
    bool is_conditional = branch.kind == BRANCH_IF;
    bool closes_loop = record->loop_offset && target == record->loop_offset &&
                       record->code_size - out->offset <= 2 * INSTRUCTION_SIZE;
    if (target < record->code_size && (target || is_conditional))
        out->branch = TRACE_BRANCH_INSIDE;
    else
        out->branch = is_conditional || record->loop_offset ? TRACE_BRANCH_EXIT : TRACE_BRANCH_LINK;
    return is_conditional && (out->branch == TRACE_BRANCH_EXIT || closes_loop) ? MACHINE_GUARD
                                                                               : MACHINE_PLAIN;
}

struct machine_instruction *machine_decode(const struct trace *trace, struct code_window extent,
                                           struct code_piece *piece)
{
    bool is_whole = extent.start % INSTRUCTION_SIZE == 0 && extent.end % INSTRUCTION_SIZE == 0;
    piece->count = is_whole ? (extent.end - extent.start) / INSTRUCTION_SIZE : 0;
    piece->instructions = allocate(piece->count, sizeof *piece->instructions);
    struct machine_instruction *machine = allocate(piece->count, sizeof *machine);
    for (size_t i = 0; i < piece->count; i++) {
        struct trace_instruction *instruction = &piece->instructions[i];
        *instruction = (struct trace_instruction){.offset = extent.start + (uint32_t)i * INSTRUCTION_SIZE,
                                                  .size = INSTRUCTION_SIZE,
                                                  .exit = POSITION_UNKNOWN};
        uint32_t word;
        memcpy(&word, trace->code + instruction->offset, sizeof word);
        struct branch branch = branch_of(word);
        struct access access = access_of(word);
        if (branch.kind != BRANCH_NONE)
            machine[i] = (struct machine_instruction){classify_branch(trace->record, branch, instruction),
                                                      .written = NO_MACHINE_REGISTER};
        else
            machine[i] = access.count ? classify_access(access) : classify_operation(word);
    }
    return machine;
}

/* A comparison that LuaJIT takes back can make the offset one instruction too low, but never puts it inside
 * one. */
bool machine_starts_at_snapshot(const struct trace *trace, uint32_t snapshot)
{
    (void)trace, (void)snapshot;
    return true;
}
