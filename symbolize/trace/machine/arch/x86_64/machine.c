#include <capstone/capstone.h>

#include "symbolize/trace/machine/machine.h"

enum {
    FIRST_XMM_REGISTER = 16
};

static uint8_t register_number(x86_reg reg)
{
    static const x86_reg names[][2] = {{X86_REG_RAX, X86_REG_EAX}, {X86_REG_RCX, X86_REG_ECX},
                                       {X86_REG_RDX, X86_REG_EDX}, {X86_REG_RBX, X86_REG_EBX},
                                       {X86_REG_RSP, X86_REG_ESP}, {X86_REG_RBP, X86_REG_EBP},
                                       {X86_REG_RSI, X86_REG_ESI}, {X86_REG_RDI, X86_REG_EDI}};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (reg == names[i][0] || reg == names[i][1])
            return (uint8_t)i;
    if (reg >= X86_REG_R8 && reg <= X86_REG_R15)
        return (uint8_t)(reg - X86_REG_R8 + COUNT_OF(names));
    if (reg >= X86_REG_R8D && reg <= X86_REG_R15D)
        return (uint8_t)(reg - X86_REG_R8D + COUNT_OF(names));
    if (reg >= X86_REG_XMM0 && reg <= X86_REG_XMM15)
        return (uint8_t)(reg - X86_REG_XMM0 + FIRST_XMM_REGISTER);
    return NO_MACHINE_REGISTER;
}

static enum machine_kind operation_kind(unsigned id)
{
    /* clang-format off */
    switch (id) {
    case X86_INS_ADDSD: return MACHINE_ADD;
    case X86_INS_SUBSD: return MACHINE_SUBTRACT;
    case X86_INS_MULSD: return MACHINE_MULTIPLY;
    case X86_INS_DIVSD: return MACHINE_DIVIDE;
    case X86_INS_SQRTSD: case X86_INS_ROUNDSD: case X86_INS_MINSD: case X86_INS_MAXSD: case X86_INS_FSCALE:
    case X86_INS_FYL2X:
        return MACHINE_MATH;
    case X86_INS_CVTSI2SD: case X86_INS_CVTTSD2SI: case X86_INS_CVTSD2SS: case X86_INS_CVTSS2SD:
    case X86_INS_CVTSI2SS: case X86_INS_CVTTSS2SI:
        return MACHINE_CONVERT;
    case X86_INS_ADD: case X86_INS_SUB: case X86_INS_LEA: case X86_INS_INC: case X86_INS_DEC: case X86_INS_NEG:
        return MACHINE_INTEGER_ADD;
    case X86_INS_IMUL: return MACHINE_INTEGER_MULTIPLY;
    case X86_INS_AND: case X86_INS_OR: case X86_INS_XOR: case X86_INS_NOT: case X86_INS_BSWAP: case X86_INS_SHL:
    case X86_INS_SHR: case X86_INS_SAR: case X86_INS_ROL: case X86_INS_ROR: case X86_INS_SHLX: case X86_INS_SHRX:
    case X86_INS_SARX: case X86_INS_RORX: case X86_INS_XORPS: case X86_INS_ANDPS:
        return MACHINE_BITS;
    default: return MACHINE_PLAIN;
    }
    /* clang-format on */
}

static bool only_reads(unsigned id)
{
    return id == X86_INS_CMP || id == X86_INS_TEST || id == X86_INS_UCOMISD || id == X86_INS_FLD ||
           id == X86_INS_FILD || id == X86_INS_NOP || id == X86_INS_PUSH;
}

static struct machine_instruction classify_operation(const cs_insn *instruction)
{
    const cs_x86 *detail = &instruction->detail->x86;
    const cs_x86_op *first = &detail->operands[0];
    struct machine_instruction result = {.kind = operation_kind(instruction->id),
                                         .written = NO_MACHINE_REGISTER};
    if (!detail->op_count || only_reads(instruction->id))
        return result;
    if (first->type == X86_OP_REG)
        result.written = register_number(first->reg);
    else if (first->type == X86_OP_MEM)
        result.kind = first->mem.base == X86_REG_RSP ? MACHINE_SPILL : MACHINE_STORE;
    return result;
}

/* The last guard of a loop is turned round: it jumps back, and the jump after it exits. */
static struct machine_instruction classify_jump(const struct record_trace *record, const cs_insn *instruction,
                                                struct trace_instruction *out)
{
    enum {
        LOOP_END_SIZE = 17 /* two conditional jumps and a plain one */
    };
    uint64_t target = out->target - record->code_address;
    bool is_conditional = instruction->id != X86_INS_JMP;
    bool closes_loop = record->loop_offset && target == record->loop_offset &&
                       record->code_size - out->offset <= LOOP_END_SIZE;
    if (target < record->code_size && (target || is_conditional))
        out->branch = TRACE_BRANCH_INSIDE;
    else
        out->branch = is_conditional || record->loop_offset ? TRACE_BRANCH_EXIT : TRACE_BRANCH_LINK;
    struct machine_instruction result = {.kind = MACHINE_PLAIN, .written = NO_MACHINE_REGISTER};
    if (is_conditional && (out->branch == TRACE_BRANCH_EXIT || closes_loop))
        result.kind = instruction->id == X86_INS_JP ? MACHINE_SECOND_GUARD : MACHINE_GUARD;
    return result;
}

static struct machine_instruction classify(csh capstone, const struct record_trace *record,
                                           const cs_insn *instruction, struct trace_instruction *out)
{
    const cs_x86_op *first = &instruction->detail->x86.operands[0];
    *out = (struct trace_instruction){.offset = (uint32_t)(instruction->address - record->code_address),
                                      .size = instruction->size,
                                      .exit = POSITION_UNKNOWN};
    bool is_jump = cs_insn_group(capstone, instruction, CS_GRP_JUMP);
    if (!is_jump && instruction->id != X86_INS_CALL)
        return classify_operation(instruction);
    out->target = first->type == X86_OP_IMM ? (vm_address)first->imm : 0;
    if (is_jump)
        return classify_jump(record, instruction, out);
    out->branch = TRACE_BRANCH_CALL;
    return (struct machine_instruction){.kind = MACHINE_CALL, .written = NO_MACHINE_REGISTER};
}

/* `previous` is where the instruction before stored 4 bytes, and becomes where this one does. */
static bool stores_other_half(const cs_insn *instruction, enum machine_kind kind, x86_op_mem *previous)
{
    const cs_x86_op *target = &instruction->detail->x86.operands[0];
    x86_op_mem other = *previous;
    *previous = (x86_op_mem){.scale = -1};
    if (kind != MACHINE_STORE || target->size != 4)
        return false;
    uint64_t distance = (uint64_t)target->mem.disp - (uint64_t)other.disp;
    if (other.scale == target->mem.scale && other.base == target->mem.base &&
        other.index == target->mem.index && (distance == 4 || -distance == 4))
        return true;
    *previous = target->mem;
    return false;
}

static void mark_jumped_over(const struct trace *trace, struct machine_instruction *machine)
{
    vm_address furthest = 0;
    for (size_t i = 0; i < trace->instruction_count; i++) {
        const struct trace_instruction *instruction = &trace->instructions[i];
        machine[i].continues_previous |= trace->record->code_address + instruction->offset < furthest;
        if (instruction->branch == TRACE_BRANCH_INSIDE && instruction->target > furthest)
            furthest = instruction->target;
    }
}

struct machine_instruction *machine_decode(struct trace *trace)
{
    const struct record_trace *record = trace->record;
    ARRAY(struct trace_instruction) instructions = {0};
    ARRAY(struct machine_instruction) machine = {0};
    csh capstone;
    if (cs_open(CS_ARCH_X86, CS_MODE_64, &capstone) != CS_ERR_OK)
        return NULL;
    cs_option(capstone, CS_OPT_DETAIL, CS_OPT_ON);
    cs_insn *instruction = cs_malloc(capstone);
    const uint8_t *code = trace->code;
    size_t size = record->code_count;
    uint64_t address = record->code_address;
    x86_op_mem stored = {.scale = -1};
    while (instruction && cs_disasm_iter(capstone, &code, &size, &address, instruction)) {
        struct machine_instruction next = classify(capstone, record, instruction, ARRAY_PUSH(instructions));
        next.continues_previous = stores_other_half(instruction, next.kind, &stored);
        *ARRAY_PUSH(machine) = next;
    }
    if (instruction)
        cs_free(instruction, 1);
    cs_close(&capstone);
    trace->instructions = instructions.items;
    trace->instruction_count = size ? 0 : instructions.count;
    if (machine.items)
        mark_jumped_over(trace, machine.items);
    return machine.items;
}
