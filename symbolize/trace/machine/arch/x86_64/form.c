#include "symbolize/trace/machine/arch/x86_64/form.h"

#include <capstone/capstone.h>

#include "base/hash.h"

enum {
    FIRST_XMM_REGISTER = 16,
    MAX_KEY_SIZE = 7,
    CACHE_BITS = 13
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

static void describe_operation(const cs_insn *instruction, struct form *form)
{
    const cs_x86 *detail = &instruction->detail->x86;
    const cs_x86_op *first = &detail->operands[0];
    form->kind = (uint16_t)operation_kind(instruction->id);
    if (!detail->op_count || only_reads(instruction->id))
        return;
    if (first->type == X86_OP_REG)
        form->written = register_number(first->reg);
    else if (first->type == X86_OP_MEM)
        form->kind = first->mem.base == X86_REG_RSP ? MACHINE_SPILL : MACHINE_STORE;
    if (form->kind != MACHINE_STORE || first->size != 4)
        return;
    form->half_store_registers = first->mem.base << 20 | first->mem.index << 8 | (uint32_t)first->mem.scale;
    form->displacement_offset = detail->encoding.disp_offset;
    if (form->displacement_offset)
        form->displacement_size = detail->modrm >> 6 == 1 ? 1 : 4;
}

static void describe_branch(const cs_insn *instruction, struct form *form)
{
    const cs_x86 *detail = &instruction->detail->x86;
    form->kind = instruction->id == X86_INS_CALL ? MACHINE_CALL : MACHINE_PLAIN;
    if (instruction->id == X86_INS_CALL)
        form->branch = FORM_CALL;
    else if (instruction->id == X86_INS_JMP)
        form->branch = FORM_JUMP;
    else
        form->branch = instruction->id == X86_INS_JP ? FORM_JUMP_IF_PARITY : FORM_JUMP_IF_OTHER;
    if (detail->operands[0].type == X86_OP_IMM) {
        form->displacement_size = form->size > 4 ? 4 : 1;
        form->displacement_offset = form->size - form->displacement_size;
    }
}

/* Returns how many of the first bytes decide the form, or 0 if there is no instruction. */
static size_t decode(const uint8_t *code, size_t size, struct form *form)
{
    static csh capstone;
    static cs_insn *instruction;
    if (!capstone && cs_open(CS_ARCH_X86, CS_MODE_64, &capstone) == CS_ERR_OK) {
        cs_option(capstone, CS_OPT_DETAIL, CS_OPT_ON);
        instruction = cs_malloc(capstone);
    }
    if (!instruction || !cs_disasm_iter(capstone, &code, &size, &(uint64_t){0}, instruction))
        return 0;
    *form = (struct form){.size = (uint8_t)instruction->size, .written = NO_MACHINE_REGISTER};
    if (instruction->id == X86_INS_CALL || cs_insn_group(capstone, instruction, CS_GRP_JUMP))
        describe_branch(instruction, form);
    else
        describe_operation(instruction, form);
    if (form->displacement_offset + form->displacement_size > form->size)
        form->displacement_size = 0;
    const cs_x86_encoding *encoding = &instruction->detail->x86.encoding;
    if (encoding->disp_offset)
        return encoding->disp_offset;
    return encoding->imm_offset ? encoding->imm_offset : form->size;
}

struct cached_form {
    uint64_t key; /* a 1, followed by the bytes that decide the form */
    struct form form;
};

static struct cached_form *cache_entry(uint64_t key)
{
    static struct cached_form cache[1 << CACHE_BITS];
    return &cache[key * GOLDEN_MULTIPLIER >> (64 - CACHE_BITS)];
}

bool form_of(const uint8_t *code, size_t size, struct form *form)
{
    /* No form's bytes are a prefix of another's, so the first match is right. */
    uint64_t key = 1;
    for (size_t i = 0; i < size && i < MAX_KEY_SIZE; i++) {
        key = key << 8 | code[i];
        if (cache_entry(key)->key == key) {
            *form = cache_entry(key)->form;
            return form->size <= size;
        }
    }
    size_t key_size = decode(code, size, form);
    key = 1;
    for (size_t i = 0; i < key_size && i < size; i++)
        key = key << 8 | code[i];
    if (key_size && key_size <= MAX_KEY_SIZE)
        *cache_entry(key) = (struct cached_form){key, *form};
    return key_size;
}
