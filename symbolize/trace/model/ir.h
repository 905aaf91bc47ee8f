/* A trace's IR, in a build-independent form: builds number their opcodes differently. */
#pragma once

#include <string.h>

#include "contract/record_trace.h"
#include "contract/vm_description.h"

/* clang-format off */
#define FOR_EACH_IR_OPCODE(X) \
    X(LT) X(GE) X(LE) X(GT) X(ULT) X(UGE) X(ULE) X(UGT) X(EQ) X(NE) X(ABC) X(RETF) \
    X(NOP) X(BASE) X(PVAL) X(GCSTEP) X(HIOP) X(LOOP) X(USE) X(PHI) X(RENAME) X(PROF) \
    X(KPRI) X(KINT) X(KGC) X(KPTR) X(KKPTR) X(KNULL) X(KNUM) X(KINT64) X(KSLOT) \
    X(BNOT) X(BSWAP) X(BAND) X(BOR) X(BXOR) X(BSHL) X(BSHR) X(BSAR) X(BROL) X(BROR) \
    X(ADD) X(SUB) X(MUL) X(DIV) X(MOD) X(POW) X(NEG) X(ABS) X(ATAN2) X(LDEXP) X(MIN) X(MAX) X(FPMATH) \
    X(ADDOV) X(SUBOV) X(MULOV) \
    X(AREF) X(HREFK) X(HREF) X(NEWREF) X(UREFO) X(UREFC) X(FREF) X(TMPREF) X(STRREF) X(LREF) \
    X(ALOAD) X(HLOAD) X(ULOAD) X(FLOAD) X(XLOAD) X(SLOAD) X(VLOAD) X(ALEN) \
    X(ASTORE) X(HSTORE) X(USTORE) X(FSTORE) X(XSTORE) \
    X(SNEW) X(XSNEW) X(TNEW) X(TDUP) X(CNEW) X(CNEWI) X(BUFHDR) X(BUFPUT) X(BUFSTR) X(TBAR) X(OBAR) X(XBAR) \
    X(CONV) X(TOBIT) X(TOSTR) X(STRTO) X(CALLN) X(CALLA) X(CALLL) X(CALLS) X(CALLXS) X(CARG)

enum ir_opcode {
    IR_OTHER,
#define IR_OPCODE_CONSTANT(name) IR_##name,
    FOR_EACH_IR_OPCODE(IR_OPCODE_CONSTANT)
#undef IR_OPCODE_CONSTANT
    IR_OPCODE_COUNT
};
/* clang-format on */

/* Opcodes that the same bytecodes give rise to. */
enum ir_family {
    FAMILY_COMPARE = 1 << 0,
    FAMILY_CONVERT = 1 << 1,
    FAMILY_ADD = 1 << 2,
    FAMILY_SUBTRACT = 1 << 3,
    FAMILY_MULTIPLY = 1 << 4,
    FAMILY_DIVIDE = 1 << 5,
    FAMILY_MODULO = 1 << 6,
    FAMILY_POWER = 1 << 7,
    FAMILY_NEGATE = 1 << 8,
    FAMILY_MATH = 1 << 9,
    FAMILY_BIT = 1 << 10,
    FAMILY_FIELD = 1 << 11,
    FAMILY_ADDRESS = 1 << 12, /* of a table's entry, with the bounds check */
    FAMILY_TABLE_LOAD = 1 << 13,
    FAMILY_TABLE_STORE = 1 << 14,
    FAMILY_BARRIER = 1 << 15,
    FAMILY_UPVALUE = 1 << 16,
    FAMILY_NEW_TABLE = 1 << 17,
    FAMILY_LENGTH = 1 << 18,
    FAMILY_STRING = 1 << 19,
    FAMILY_HELPER = 1 << 20, /* a call into the VM, with its arguments and results */
    FAMILY_RAW = 1 << 21,    /* C data */
    FAMILY_FFI_CALL = 1 << 22,
};

/* The table and the key that an address, a load or a store of a table's entry goes to, or 0. */
struct ir_access {
    uint16_t table, key;
};

struct ir_entry {
    enum ir_opcode opcode;
    enum ir_type type;
    uint16_t left, right; /* a reference or, as the opcode has it, a small number */
    bool is_guard;
    uint8_t reg, spill;
    uint32_t family; /* enum ir_family, or 0 */
    struct ir_access access;
    /* The replay looks for these at nearly every step. 0 for none. */
    uint16_t last_slot_load;      /* the nearest SLOAD or RETF before this */
    uint16_t last_table_access;   /* the nearest load or store of a table's entry before this */
    uint16_t last_upvalue_access; /* the nearest ULOAD or USTORE before this */
    uint16_t function;            /* of a closure: 1 more than its index among the trace's functions */
    uint16_t first_equality;      /* the first EQ that checks this value, or one of its fields */
    uint16_t next_equality;       /* of an EQ: the next for the same value */
    uint64_t value;               /* of a constant */
};

struct ir {
    struct ir_entry *entries; /* and an IR_OTHER after the last */
    uint32_t first, end;      /* references */
    uint32_t loop;            /* the LOOP, or 0 */
    bool has_c_data;
};

/* The first `constant_count` instructions are constants. Their counts fit the 16 bits of a reference. */
void ir_init(struct ir *ir, const struct vm_description *vm, const struct ir_instruction *instructions,
             uint32_t constant_count, uint32_t instruction_count);
void ir_deinit(struct ir *ir);

/* An IR_OTHER for any reference that is out of range. */
static inline const struct ir_entry *ir_at(const struct ir *ir, uint32_t ref)
{
    uint32_t index = ref - ir->first, count = ir->end - ir->first;
    return &ir->entries[index < count ? index : count];
}

static inline uint32_t ir_family(const struct ir_entry *entry)
{
    return entry->family;
}

static inline bool ir_is_constant(uint32_t ref)
{
    return ref < IR_BASE_REF;
}

/* Whether the constant is a number, and which. */
static inline bool ir_number(const struct ir *ir, uint32_t ref, double *out)
{
    const struct ir_entry *entry = ir_at(ir, ref);
    if (entry->opcode == IR_KINT)
        *out = (int32_t)entry->value;
    else if (entry->opcode == IR_KNUM)
        memcpy(out, &entry->value, sizeof *out);
    return entry->opcode == IR_KINT || entry->opcode == IR_KNUM;
}

/* What a value was before any conversions. */
static inline uint32_t ir_unconverted(const struct ir *ir, uint32_t ref)
{
    while (ir_family(ir_at(ir, ref)) == FAMILY_CONVERT && ir_at(ir, ref)->left < ref)
        ref = ir_at(ir, ref)->left;
    return ref;
}

static inline struct ir_access ir_access(const struct ir *ir, uint32_t ref)
{
    return ir_at(ir, ref)->access;
}

bool ir_has_register(const struct ir_entry *entry);

/* False for what is dead, sunk, inherited from the parent or fused into its user. */
bool ir_has_code(const struct ir_entry *entry);

/* Whether a guard with this opcode has a jump to its exit. Others are guards because they may throw. */
bool ir_always_exits(const struct ir_entry *entry);

/* Dead code, and the profiler's marks: no bytecode need explain them. */
static inline bool ir_is_filler(const struct ir_entry *entry)
{
    return entry->opcode == IR_NOP || entry->opcode == IR_PROF || entry->opcode == IR_RENAME;
}
