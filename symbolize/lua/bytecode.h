/* LuaJIT's bytecode, in a build-independent form: builds number their opcodes differently. */
#pragma once

#include "contract/vm_description.h"

/* clang-format off */
#define FOR_EACH_OPCODE(X) \
    X(ISLT) X(ISGE) X(ISLE) X(ISGT) X(ISEQV) X(ISNEV) X(ISEQS) X(ISNES) X(ISEQN) X(ISNEN) X(ISEQP) X(ISNEP) \
    X(ISTC) X(ISFC) X(IST) X(ISF) X(ISTYPE) X(ISNUM) X(MOV) X(NOT) X(UNM) X(LEN) \
    X(ADDVN) X(SUBVN) X(MULVN) X(DIVVN) X(MODVN) X(ADDNV) X(SUBNV) X(MULNV) X(DIVNV) X(MODNV) \
    X(ADDVV) X(SUBVV) X(MULVV) X(DIVVV) X(MODVV) X(POW) X(CAT) \
    X(KSTR) X(KCDATA) X(KSHORT) X(KNUM) X(KPRI) X(KNIL) \
    X(UGET) X(USETV) X(USETS) X(USETN) X(USETP) X(UCLO) X(FNEW) \
    X(TNEW) X(TDUP) X(GGET) X(GSET) X(TGETV) X(TGETS) X(TGETB) X(TGETR) \
    X(TSETV) X(TSETS) X(TSETB) X(TSETM) X(TSETR) \
    X(CALLM) X(CALL) X(CALLMT) X(CALLT) X(ITERC) X(ITERN) X(VARG) X(ISNEXT) X(RETM) X(RET) X(RET0) X(RET1) \
    X(FORI) X(JFORI) X(FORL) X(IFORL) X(JFORL) X(ITERL) X(IITERL) X(JITERL) X(LOOP) X(ILOOP) X(JLOOP) X(JMP) \
    X(BNOT) X(BAND) X(BOR) X(BXOR) X(BSHL) X(BSHR) X(BSAR) \
    X(FUNCF) X(IFUNCF) X(JFUNCF) X(FUNCV) X(IFUNCV) X(JFUNCV) X(FUNCC) X(FUNCCW)

enum opcode {
#define OPCODE_CONSTANT(name) OP_##name,
    FOR_EACH_OPCODE(OPCODE_CONSTANT)
#undef OPCODE_CONSTANT
    OP_UNKNOWN
};
/* clang-format on */

/* An instruction has either B and C, or D. */
struct instruction {
    uint8_t opcode; /* enum opcode */
    uint8_t a;
    uint16_t d;
};

static inline uint8_t instruction_b(struct instruction instruction)
{
    return (uint8_t)(instruction.d >> 8);
}

static inline uint8_t instruction_c(struct instruction instruction)
{
    return (uint8_t)instruction.d;
}

/* Where the jump at `position` goes. Damaged bytecode may give any number. */
static inline uint32_t jump_target(struct instruction instruction, uint32_t position)
{
    return position + 1 + instruction.d - 0x8000;
}

static inline bool opcode_is_tail_call(enum opcode opcode)
{
    return opcode == OP_CALLT || opcode == OP_CALLMT;
}

/* One build's numbers. */
struct opcode_map {
    uint8_t opcodes[256];
};

void opcode_map_init(struct opcode_map *map, const struct vm_description *vm);
struct instruction instruction_decode(const struct opcode_map *map, uint32_t word);
const char *opcode_name(enum opcode opcode);

/* Whether it sets stack slot A, and no other. */
bool opcode_sets_a(enum opcode opcode);
