#include "inspect/arch/arm64/instruction.h"

struct branch branch_of(uint32_t word)
{
    if ((word & 0x7c000000) == 0x14000000)
        return (struct branch){word >> 31 ? BRANCH_CALL : BRANCH_JUMP,
                               .distance = INSTRUCTION_SIZE * signed_bit_field(word, 0, 26)};
    /* B.cond, CBZ and CBNZ; TBZ and TBNZ. */
    if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000)
        return (struct branch){BRANCH_IF, .distance = INSTRUCTION_SIZE * signed_bit_field(word, 5, 19)};
    if ((word & 0x7e000000) == 0x36000000)
        return (struct branch){BRANCH_IF, .distance = INSTRUCTION_SIZE * signed_bit_field(word, 5, 14)};
    if ((word & 0xfe9f0000) != 0xd61f0000)
        return (struct branch){BRANCH_NONE};
    static const enum branch_kind kinds[] = {BRANCH_JUMP, BRANCH_CALL, BRANCH_RETURN, BRANCH_NONE};
    /* RETAA and RETAB have 31 in the register's field. */
    uint32_t target = bit_field(word, 5, 5);
    return (struct branch){kinds[bit_field(word, 21, 2)], true,
                           (uint8_t)(target == REGISTER_SP ? REGISTER_LR : target), 0};
}

static uint8_t value_register(uint32_t word, unsigned first)
{
    uint32_t number = bit_field(word, first, 5);
    return (uint8_t)(number == REGISTER_SP ? ZERO_REGISTER : number);
}

/* In both encodings, mode 1 moves the base after the access and mode 3 before it. */
static void set_offset(struct access *access, int32_t offset, uint32_t mode)
{
    access->offset = mode == 1 ? 0 : offset;
    access->movement = mode % 2 ? offset : 0;
}

static void complete_pair(uint32_t word, struct access *access)
{
    uint32_t width = bit_field(word, 30, 2);
    access->count = 2;
    access->size = (uint8_t)(4 << (access->is_vector ? width : width / 2));
    access->is_load = bit_field(word, 22, 1);
    set_offset(access, access->size * signed_bit_field(word, 15, 7), bit_field(word, 23, 2));
}

static void complete_single(uint32_t word, struct access *access)
{
    uint32_t width = bit_field(word, 30, 2), operation = bit_field(word, 22, 2),
             mode = bit_field(word, 10, 2);
    bool is_prefetch = !access->is_vector && width == 3 && operation >= 2;
    access->count = !is_prefetch;
    access->size = (uint8_t)(access->is_vector && operation >= 2 ? 16 : 1 << width);
    access->is_load = access->is_vector ? operation % 2 : operation != 0;
    if (bit_field(word, 24, 1))
        access->offset = access->size * (int32_t)bit_field(word, 10, 12);
    else if (!bit_field(word, 21, 1))
        set_offset(access, signed_bit_field(word, 12, 9), mode);
    else if (mode == 2)
        access->is_indexed = true;
    else
        access->count = 0; /* an atomic operation */
}

struct access access_of(uint32_t word)
{
    struct access access = {.base = (uint8_t)bit_field(word, 5, 5), .is_vector = bit_field(word, 26, 1)};
    for (unsigned i = 0; i < 2; i++)
        access.registers[i] =
            access.is_vector ? (uint8_t)bit_field(word, 10 * i, 5) : value_register(word, 10 * i);
    if ((word & 0x3a000000) == 0x28000000)
        complete_pair(word, &access);
    else if ((word & 0x3a000000) == 0x38000000)
        complete_single(word, &access);
    return access;
}

struct sum sum_of(uint32_t word)
{
    /* ORR with the zero register. */
    if ((word & 0xffe0ffe0) == 0xaa0003e0)
        return (struct sum){true, value_register(word, 0), value_register(word, 16), 0};
    if ((word & 0x9f800000) != 0x91000000)
        return (struct sum){false};
    int32_t constant = (int32_t)bit_field(word, 10, 12) << 12 * bit_field(word, 22, 1);
    bool sets_flags = bit_field(word, 29, 1);
    return (struct sum){true, sets_flags ? value_register(word, 0) : (uint8_t)bit_field(word, 0, 5),
                        (uint8_t)bit_field(word, 5, 5), bit_field(word, 30, 1) ? -constant : constant};
}

static uint64_t bit_of(unsigned number)
{
    return number == ZERO_REGISTER ? 0 : UINT64_C(1) << number;
}

static uint64_t written_by_access(struct access access)
{
    uint64_t written = access.movement ? bit_of(access.base) : 0;
    for (unsigned i = 0; i < access.count && access.is_load && !access.is_vector; i++)
        written |= bit_of(access.registers[i]);
    return written;
}

/* The loads and stores that access_of leaves out. */
static uint64_t written_by_other_access(uint32_t word)
{
    uint64_t loaded = bit_of(value_register(word, 0));
    /* LDAR, LDXR, STXR, CAS and their kin. An operand that one lacks is encoded as the zero register. */
    if ((word & 0x3f000000) == 0x08000000) {
        uint64_t status_or_compared = bit_of(value_register(word, 16));
        if ((word & 0x80a00000) == 0x00200000) /* CASP */
            return status_or_compared | status_or_compared << 1;
        bool is_load = bit_field(word, 22, 1) && !status_or_compared;
        return is_load ? loaded | bit_of(value_register(word, 10)) : status_or_compared;
    }
    bool is_atomic_operation = (word & 0x3f200c00) == 0x38200000;
    bool is_literal_load = (word & 0x3f000000) == 0x18000000 && bit_field(word, 30, 2) != 3;
    if (is_atomic_operation || is_literal_load)
        return loaded;
    bool moves_base_of_vectors = (word & 0xbe800000) == 0x0c800000;
    return moves_base_of_vectors ? bit_of(bit_field(word, 5, 5)) : 0;
}

uint64_t registers_written_by(uint32_t word)
{
    struct access access = access_of(word);
    if (access.count)
        return written_by_access(access);
    if (branch_of(word).kind == BRANCH_CALL)
        return bit_of(REGISTER_LR);
    bool is_logical_constant = (word & 0x1f800000) == 0x12000000 && bit_field(word, 29, 2) != 3;
    bool is_plain_sum = (word & 0x3f800000) == 0x11000000 || (word & 0x3fe00000) == 0x0b200000;
    if (is_logical_constant || is_plain_sum)
        return bit_of(bit_field(word, 0, 5));
    bool is_conditional_comparison = (word & 0x1fe00000) == 0x1a400000;
    bool is_integer_operation = (word & 0x1c000000) == 0x10000000 || (word & 0x0e000000) == 0x0a000000;
    bool is_from_system_register = (word & 0xfff00000) == 0xd5300000;
    bool is_from_vector = (word & 0xbfe0ec00) == 0x0e002c00;
    /* Of the conversions, SCVTF, UCVTF and one direction of FMOV write a floating-point register. */
    uint32_t conversion = bit_field(word, 16, 3);
    bool is_from_float =
        (word & 0x7f20fc00) == 0x1e200000 && conversion != 2 && conversion != 3 && conversion != 7;
    if ((is_integer_operation && !is_conditional_comparison) || is_from_system_register || is_from_vector ||
        is_from_float)
        return bit_of(value_register(word, 0));
    return written_by_other_access(word);
}
