#include "symbolize/interpreter/arch/x86_64/code.h"

#include <capstone/capstone.h>
#include <stdlib.h>
#include <string.h>

#include "base/allocate.h"

static void number_registers(uint8_t numbers[X86_REG_ENDING])
{
    static const x86_reg names[][5] = {
        [REGISTER_RAX] = {X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL, X86_REG_AH},
        [REGISTER_RDX] = {X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL, X86_REG_DH},
        [REGISTER_RCX] = {X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL, X86_REG_CH},
        [REGISTER_RBX] = {X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL, X86_REG_BH},
        [REGISTER_RSI] = {X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL},
        [REGISTER_RDI] = {X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL},
        [REGISTER_RBP] = {X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL},
        [REGISTER_SP] = {X86_REG_RSP, X86_REG_ESP},
        [REGISTER_R8] = {X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B},
        [REGISTER_R9] = {X86_REG_R9, X86_REG_R9D, X86_REG_R9W, X86_REG_R9B},
        [REGISTER_R10] = {X86_REG_R10, X86_REG_R10D, X86_REG_R10W, X86_REG_R10B},
        [REGISTER_R11] = {X86_REG_R11, X86_REG_R11D, X86_REG_R11W, X86_REG_R11B},
        [REGISTER_R12] = {X86_REG_R12, X86_REG_R12D, X86_REG_R12W, X86_REG_R12B},
        [REGISTER_R13] = {X86_REG_R13, X86_REG_R13D, X86_REG_R13W, X86_REG_R13B},
        [REGISTER_R14] = {X86_REG_R14, X86_REG_R14D, X86_REG_R14W, X86_REG_R14B},
        [REGISTER_R15] = {X86_REG_R15, X86_REG_R15D, X86_REG_R15W, X86_REG_R15B},
    };
    memset(numbers, NO_REGISTER, X86_REG_ENDING);
    for (size_t number = 0; number < COUNT_OF(names); number++)
        for (size_t i = 0; i < COUNT_OF(names[0]) && names[number][i] != X86_REG_INVALID; i++)
            numbers[names[number][i]] = (uint8_t)number;
}

static enum operation operation_of(csh capstone, const cs_insn *decoded)
{
    static const uint8_t operations[X86_INS_ENDING] = {
        [X86_INS_MOV] = OPERATION_MOVE,        [X86_INS_LEA] = OPERATION_LOAD_ADDRESS,
        [X86_INS_ADD] = OPERATION_ADD,         [X86_INS_SUB] = OPERATION_SUBTRACT,
        [X86_INS_AND] = OPERATION_AND,         [X86_INS_OR] = OPERATION_OR,
        [X86_INS_XOR] = OPERATION_XOR,         [X86_INS_NEG] = OPERATION_NEGATE,
        [X86_INS_TEST] = OPERATION_TEST,       [X86_INS_PUSH] = OPERATION_PUSH,
        [X86_INS_POP] = OPERATION_POP,         [X86_INS_CALL] = OPERATION_CALL,
        [X86_INS_RET] = OPERATION_RETURN,      [X86_INS_JMP] = OPERATION_JUMP,
        [X86_INS_JE] = OPERATION_JUMP_IF_ZERO, [X86_INS_JNE] = OPERATION_JUMP_IF_NOT_ZERO,
        [X86_INS_NOP] = OPERATION_NOTHING,     [X86_INS_ENDBR64] = OPERATION_NOTHING,
        [X86_INS_INT3] = OPERATION_TRAP,
    };
    if (operations[decoded->id] == OPERATION_OTHER && cs_insn_group(capstone, decoded, CS_GRP_JUMP))
        return OPERATION_JUMP_IF_OTHER;
    return operations[decoded->id];
}

static struct operand operand_of(const cs_x86 *detail, uint8_t position, const uint8_t *numbers)
{
    if (position >= detail->op_count)
        return (struct operand){OPERAND_NONE, 0, NO_REGISTER, NO_REGISTER, 0};
    const cs_x86_op *operand = &detail->operands[position];
    if (operand->type == X86_OP_REG)
        return (struct operand){OPERAND_REGISTER, operand->size, numbers[operand->reg], NO_REGISTER, 0};
    if (operand->type == X86_OP_MEM)
        return (struct operand){OPERAND_MEMORY, operand->size, numbers[operand->mem.base],
                                numbers[operand->mem.index], operand->mem.disp};
    return (struct operand){OPERAND_CONSTANT, operand->size, NO_REGISTER, NO_REGISTER, (int32_t)operand->imm};
}

/* Capstone's access flags are wrong for several SSE and x87 stores, so go by the few that only read. */
static bool writes_first_operand(const cs_insn *decoded, enum operation operation)
{
    switch (decoded->id) {
    case X86_INS_CMP:
    case X86_INS_FLD:
    case X86_INS_FILD:
        return false;
    default:
        return operation < OPERATION_TEST || operation == OPERATION_POP;
    }
}

static struct machine_instruction reduce(csh capstone, const cs_insn *decoded, const uint8_t *numbers)
{
    const cs_detail *detail = decoded->detail;
    struct machine_instruction out = {.offset = (uint32_t)decoded->address,
                                      .size = (uint8_t)decoded->size,
                                      .operation = (uint8_t)operation_of(capstone, decoded),
                                      .to = operand_of(&detail->x86, 0, numbers),
                                      .from = operand_of(&detail->x86, 1, numbers)};
    if (writes_first_operand(decoded, out.operation)) {
        out.stores = out.to.kind == OPERAND_MEMORY;
        if (out.to.kind == OPERAND_REGISTER)
            out.written = 1U << out.to.base;
    }
    if (decoded->id == X86_INS_XCHG && out.from.kind == OPERAND_REGISTER)
        out.written |= 1U << out.from.base;
    for (uint8_t i = 0; i < detail->regs_write_count; i++)
        out.written |= 1U << numbers[detail->regs_write[i]];
    return out;
}

enum {
    LONGEST_INSTRUCTION = 15,
    KNOWN_ENCODINGS = 8191
};

static uint32_t extend_hash(uint32_t hash, uint8_t byte)
{
    return (hash * 257 + byte + 1) % KNOWN_ENCODINGS;
}

/* Capstone dominates start-up time, and most of the interpreter's instructions are repeats. `known`
 * maps the hash of an instruction's bytes to its offset. No instruction is a prefix of another, so any
 * match is right. */
static bool repeat_known(const struct interpreter_code *code, const uint8_t *bytes, const uint32_t *known,
                         uint32_t offset, struct machine_instruction *out)
{
    uint32_t hash = 0;
    for (uint32_t size = 1; size <= LONGEST_INSTRUCTION && size <= code->size - offset; size++) {
        hash = extend_hash(hash, bytes[offset + size - 1]);
        const struct machine_instruction *same = instruction_at(code, known[hash]);
        if (!same || same->size != size || memcmp(bytes + same->offset, bytes + offset, size) != 0)
            continue;
        *out = *same;
        out->offset = offset;
        if (is_branch(out) && out->to.kind == OPERAND_CONSTANT)
            out->to.value += offset - same->offset;
        return true;
    }
    return false;
}

static void make_known(const uint8_t *bytes, uint32_t *known, const struct machine_instruction *instruction)
{
    uint32_t hash = 0;
    for (uint32_t i = 0; i < instruction->size; i++)
        hash = extend_hash(hash, bytes[instruction->offset + i]);
    known[hash] = instruction->offset;
}

static bool decode_all(struct interpreter_code *code, csh capstone, const uint8_t *bytes)
{
    uint8_t numbers[X86_REG_ENDING];
    number_registers(numbers);
    cs_insn *decoded = cs_malloc(capstone);
    uint32_t *known = allocate(KNOWN_ENCODINGS, sizeof *known);
    uint32_t offset = 0;
    while (decoded && offset < code->size) {
        struct machine_instruction *instruction = &code->instructions[code->count];
        if (!repeat_known(code, bytes, known, offset, instruction)) {
            const uint8_t *next = bytes + offset;
            if (!cs_disasm_iter(capstone, &next, &(size_t){code->size - offset}, &(uint64_t){offset},
                                decoded))
                break;
            *instruction = reduce(capstone, decoded, numbers);
            make_known(bytes, known, instruction);
        }
        code->index_at[offset] = (int32_t)code->count++;
        offset += instruction->size;
    }
    free(known);
    cs_free(decoded, 1);
    for (size_t i = 0; i < CODE_LOOKAHEAD; i++)
        code->instructions[code->count + i] =
            (struct machine_instruction){.offset = code->size, .operation = OPERATION_TRAP};
    return offset == code->size;
}

bool interpreter_code_init(struct interpreter_code *code, const uint8_t *bytes, uint32_t size)
{
    *code = (struct interpreter_code){.size = size,
                                      .instructions =
                                          allocate(size + (size_t)CODE_LOOKAHEAD, sizeof *code->instructions),
                                      .index_at = allocate(size, sizeof *code->index_at)};
    memset(code->index_at, -1, size * sizeof *code->index_at);
    csh capstone;
    if (cs_open(CS_ARCH_X86, CS_MODE_64, &capstone) != CS_ERR_OK)
        return false;
    cs_option(capstone, CS_OPT_DETAIL, CS_OPT_ON);
    bool decoded = decode_all(code, capstone, bytes);
    cs_close(&capstone);
    return decoded;
}

void interpreter_code_deinit(struct interpreter_code *code)
{
    free(code->instructions);
    free(code->index_at);
}

const struct machine_instruction *instruction_at(const struct interpreter_code *code, int64_t offset)
{
    if (offset < 0 || offset >= code->size || code->index_at[offset] < 0)
        return NULL;
    return &code->instructions[code->index_at[offset]];
}

const struct machine_instruction *branch_target(const struct interpreter_code *code,
                                                const struct machine_instruction *branch)
{
    return branch->to.kind == OPERAND_CONSTANT ? instruction_at(code, branch->to.value) : NULL;
}
