#include "symbolize/trace/model/ir.h"

#include <stdlib.h>
#include <string.h>

#include "base/allocate.h"

static enum ir_opcode opcode_named(const char *name, size_t room)
{
#define IR_OPCODE_NAME(name) #name,
    static const char *const names[IR_OPCODE_COUNT] = {"", FOR_EACH_IR_OPCODE(IR_OPCODE_NAME)};
#undef IR_OPCODE_NAME
    for (enum ir_opcode opcode = IR_OTHER; opcode < IR_OPCODE_COUNT; opcode++)
        if (*name == *names[opcode] && strncmp(name, names[opcode], room) == 0)
            return opcode;
    return IR_OTHER;
}

static uint32_t family_of(enum ir_opcode opcode)
{
    /* clang-format off */
    static const uint32_t families[IR_OPCODE_COUNT] = {
        [IR_CONV] = FAMILY_CONVERT, [IR_TOBIT] = FAMILY_CONVERT, [IR_STRTO] = FAMILY_CONVERT,
        [IR_USE] = FAMILY_CONVERT,
        [IR_ADD] = FAMILY_ADD, [IR_ADDOV] = FAMILY_ADD, [IR_SUB] = FAMILY_SUBTRACT, [IR_SUBOV] = FAMILY_SUBTRACT,
        [IR_MUL] = FAMILY_MULTIPLY, [IR_MULOV] = FAMILY_MULTIPLY, [IR_DIV] = FAMILY_DIVIDE,
        [IR_MOD] = FAMILY_MODULO, [IR_POW] = FAMILY_POWER, [IR_NEG] = FAMILY_NEGATE,
        [IR_ABS] = FAMILY_MATH, [IR_ATAN2] = FAMILY_MATH, [IR_LDEXP] = FAMILY_MATH, [IR_MIN] = FAMILY_MATH,
        [IR_MAX] = FAMILY_MATH, [IR_FPMATH] = FAMILY_MATH,
        [IR_FLOAD] = FAMILY_FIELD, [IR_ALEN] = FAMILY_LENGTH,
        [IR_ABC] = FAMILY_ADDRESS, [IR_AREF] = FAMILY_ADDRESS, [IR_HREFK] = FAMILY_ADDRESS,
        [IR_HREF] = FAMILY_ADDRESS, [IR_NEWREF] = FAMILY_ADDRESS,
        [IR_ALOAD] = FAMILY_TABLE_LOAD, [IR_HLOAD] = FAMILY_TABLE_LOAD,
        [IR_ASTORE] = FAMILY_TABLE_STORE, [IR_HSTORE] = FAMILY_TABLE_STORE,
        [IR_TBAR] = FAMILY_BARRIER, [IR_OBAR] = FAMILY_BARRIER, [IR_FREF] = FAMILY_BARRIER,
        [IR_FSTORE] = FAMILY_BARRIER,
        [IR_UREFO] = FAMILY_UPVALUE, [IR_UREFC] = FAMILY_UPVALUE, [IR_ULOAD] = FAMILY_UPVALUE,
        [IR_USTORE] = FAMILY_UPVALUE,
        [IR_TNEW] = FAMILY_NEW_TABLE, [IR_TDUP] = FAMILY_NEW_TABLE,
        [IR_SNEW] = FAMILY_STRING, [IR_XSNEW] = FAMILY_STRING, [IR_STRREF] = FAMILY_STRING,
        [IR_TOSTR] = FAMILY_STRING, [IR_BUFHDR] = FAMILY_STRING, [IR_BUFPUT] = FAMILY_STRING,
        [IR_BUFSTR] = FAMILY_STRING,
        [IR_CALLN] = FAMILY_HELPER, [IR_CALLA] = FAMILY_HELPER, [IR_CALLL] = FAMILY_HELPER,
        [IR_CALLS] = FAMILY_HELPER, [IR_CARG] = FAMILY_HELPER, [IR_HIOP] = FAMILY_HELPER,
        [IR_VLOAD] = FAMILY_HELPER, [IR_TMPREF] = FAMILY_HELPER, [IR_LREF] = FAMILY_HELPER,
        [IR_XLOAD] = FAMILY_RAW, [IR_XSTORE] = FAMILY_RAW, [IR_XBAR] = FAMILY_RAW, [IR_CNEW] = FAMILY_RAW,
        [IR_CNEWI] = FAMILY_RAW, [IR_CALLXS] = FAMILY_FFI_CALL};
    /* clang-format on */
    if (opcode >= IR_LT && opcode <= IR_NE)
        return FAMILY_COMPARE;
    return opcode >= IR_BNOT && opcode <= IR_BROR ? FAMILY_BIT : families[opcode];
}

static struct ir_entry decode(struct ir_instruction instruction, enum ir_opcode opcode)
{
    return (struct ir_entry){.opcode = opcode,
                             .family = family_of(opcode),
                             .type = instruction.type & IR_TYPE_MASK,
                             .left = instruction.left,
                             .right = instruction.right,
                             .is_guard = instruction.type & IR_TYPE_GUARD,
                             .reg = instruction.reg,
                             .spill = instruction.spill};
}

static void decode_constants(struct ir *ir, const struct ir_instruction *constants, uint32_t count, int gc64)
{
    for (uint32_t i = 0; i < count; i++) {
        uint32_t kind = (uint32_t)constants[i].opcode - constants[count - 1].opcode;
        struct ir_entry *entry = &ir->entries[i];
        *entry = decode(constants[i], kind <= IR_CONSTANT_SLOT ? IR_KPRI + kind : IR_OTHER);
        entry->value = (uint64_t)entry->right << 16 | entry->left;
        if (ir_constant_width(kind, gc64) == 2 && ++i < count)
            memcpy(&entry->value, &constants[i], sizeof entry->value);
    }
}

static struct ir_entry *entry_at(struct ir *ir, uint32_t ref)
{
    return &ir->entries[ref - ir->first];
}

static struct ir_access find_access(const struct ir *ir, uint32_t ref)
{
    const struct ir_entry *address = ir_at(ir, ref);
    if (ir_family(address) & (FAMILY_TABLE_LOAD | FAMILY_TABLE_STORE))
        address = ir_at(ir, address->left);
    switch (address->opcode) {
    case IR_AREF:
        return (struct ir_access){ir_at(ir, address->left)->left,
                                  (uint16_t)ir_unconverted(ir, address->right)};
    case IR_HREFK:
        return (struct ir_access){ir_at(ir, address->left)->left, ir_at(ir, address->right)->left};
    case IR_HREF:
    case IR_NEWREF:
        return (struct ir_access){address->left, (uint16_t)ir_unconverted(ir, address->right)};
    default:
        return (struct ir_access){0};
    }
}

static void link_entries(struct ir *ir)
{
    uint16_t slot_load = 0, table_access = 0, upvalue_access = 0;
    for (uint32_t ref = IR_BASE_REF + 1; ref <= ir->end; ref++) {
        struct ir_entry *entry = entry_at(ir, ref);
        if (entry->family & (FAMILY_ADDRESS | FAMILY_TABLE_LOAD | FAMILY_TABLE_STORE))
            entry->access = find_access(ir, ref);
        entry->last_slot_load = slot_load;
        entry->last_table_access = table_access;
        entry->last_upvalue_access = upvalue_access;
        if (entry->opcode == IR_SLOAD || entry->opcode == IR_RETF)
            slot_load = (uint16_t)ref;
        else if (entry->family & (FAMILY_TABLE_LOAD | FAMILY_TABLE_STORE))
            table_access = (uint16_t)ref;
        else if (entry->opcode == IR_ULOAD || entry->opcode == IR_USTORE)
            upvalue_access = (uint16_t)ref;
        else if (entry->opcode == IR_LOOP && !ir->loop)
            ir->loop = ref;
    }
    for (uint32_t ref = ir->end; ref-- > IR_BASE_REF + 1;) {
        struct ir_entry *guard = entry_at(ir, ref);
        const struct ir_entry *left = ir_at(ir, guard->left);
        uint32_t value = left->opcode == IR_FLOAD ? left->left : guard->left;
        if (guard->opcode == IR_EQ && value > IR_BASE_REF && value < ref) {
            guard->next_equality = entry_at(ir, value)->first_equality;
            entry_at(ir, value)->first_equality = (uint16_t)ref;
        }
    }
}

void ir_init(struct ir *ir, const struct vm_description *vm, const struct ir_instruction *instructions,
             uint32_t constant_count, uint32_t instruction_count)
{
    *ir = (struct ir){.first = IR_BASE_REF - constant_count, .end = IR_BASE_REF + instruction_count};
    ir->entries = allocate(constant_count + instruction_count + 1, sizeof *ir->entries);
    decode_constants(ir, instructions, constant_count, vm->layout.gc64);
    enum ir_opcode opcodes[VM_MAX_IR_OPCODES] = {0};
    for (uint32_t i = constant_count; i < constant_count + instruction_count; i++) {
        uint8_t number = instructions[i].opcode % VM_MAX_IR_OPCODES;
        if (!opcodes[number])
            opcodes[number] = opcode_named(vm->ir_opcode_names[number], sizeof *vm->ir_opcode_names);
        ir->entries[i] = decode(instructions[i], opcodes[number]);
    }
    for (uint32_t i = 0; i < constant_count + instruction_count; i++)
        ir->has_c_data |= ir->entries[i].type == IR_TYPE_CDATA;
    entry_at(ir, ir->end)->type = IR_TYPE_NONE;
    link_entries(ir);
}

void ir_deinit(struct ir *ir)
{
    free(ir->entries);
}

enum {
    REGISTER_NONE = 0x80,
    REGISTER_SUNK = 0xfd,
    REGISTER_SINK = 0xfe,
    SLOT_LOAD_FROM_PARENT = 1
};

bool ir_has_register(const struct ir_entry *entry)
{
    return !(entry->reg & REGISTER_NONE);
}

bool ir_always_exits(const struct ir_entry *entry)
{
    switch (entry->opcode) {
    case IR_ADDOV:
    case IR_SUBOV:
    case IR_MULOV:
        return ir_has_register(entry);
    case IR_SLOAD:
        return !(entry->right & SLOT_LOAD_FROM_PARENT);
    case IR_ABC:
    case IR_RETF:
    case IR_PROF:
    case IR_HREFK:
    case IR_ULOAD:
    case IR_VLOAD:
    case IR_CONV:
    case IR_STRTO:
        return true;
    default:
        return ir_family(entry) & (FAMILY_COMPARE | FAMILY_TABLE_LOAD);
    }
}

bool ir_has_code(const struct ir_entry *entry)
{
    if (entry->reg == REGISTER_SUNK || entry->reg == REGISTER_SINK)
        return false;
    switch (entry->opcode) {
    case IR_OTHER:
    case IR_NOP:
    case IR_PVAL:
    case IR_PHI:
    case IR_RENAME:
    case IR_USE:
    case IR_CARG:
    case IR_XBAR:
        return false;
    case IR_NEWREF:
    case IR_CALLS:
    case IR_CALLXS:
    case IR_GCSTEP:
        return true;
    case IR_SLOAD:
        return !(entry->right & SLOT_LOAD_FROM_PARENT) && (entry->is_guard || ir_has_register(entry));
    default:
        return ir_has_register(entry) || (entry->is_guard && ir_always_exits(entry)) ||
               (entry->opcode >= IR_ASTORE && entry->opcode <= IR_XSTORE) || entry->opcode == IR_TBAR ||
               entry->opcode == IR_OBAR;
    }
}
