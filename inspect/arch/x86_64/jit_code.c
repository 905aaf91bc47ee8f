#include "inspect/arch/jit_code.h"

enum {
    PUSH_BYTE = 0x6a,
    PUSH_RBP = 0x55,
    SHORT_JUMP = 0xeb,
    JUMP = 0xe9,
    RETURN = 0xc3,
    JUMP_THROUGH_MEMORY = 0x25ff,
    LOAD_AL = 0xb0,
    LOAD_AH = 0xb4,
    LOAD_EBP = 0xbd,
    LOAD_RBP = 0xbd48,
    STORE_TO_STACK = 0x102444c7,
    ADD_BYTE_TO_SP = 0xc48348,
    ADD_TO_SP = 0xc48148,
    MAX_STUB_STEPS = 8,
};

#define END_BRANCH 0xfa1e0ff3

static vm_address far_jump_target(struct reader *reader, vm_address pc)
{
    if (read_u8(reader, pc) == JUMP)
        return member(pc + 5, (int32_t)read_u32(reader, pc + 1));
    if (read_u16(reader, pc) == JUMP_THROUGH_MEMORY)
        return read_u64(reader, member(pc + 6, (int32_t)read_u32(reader, pc + 2)));
    return 0;
}

/* Returns the instruction's size if it changes nothing that a walk needs, or else 0. */
static unsigned harmless_size(uint32_t code)
{
    if ((code & 0xff) == LOAD_AL || (code & 0xff) == LOAD_AH)
        return 2;
    if ((code & 0xff) == LOAD_EBP)
        return 5;
    if ((code & 0xffff) == LOAD_RBP)
        return 10;
    if (code == STORE_TO_STACK)
        return 8;
    return code == END_BRANCH ? 4 : 0;
}

struct stub stub_follow(struct reader *reader, const struct registers *registers)
{
    vm_address pc = registers->value[REGISTER_PC];
    struct stub stub = {0};
    for (int step = 0; step < MAX_STUB_STEPS; step++) {
        uint32_t code = read_u32(reader, pc);
        uint8_t opcode = code & 0xff;
        uint8_t operand = code >> 8 & 0xff;
        if ((opcode == PUSH_BYTE || opcode == PUSH_RBP) && stub.push_count < sizeof stub.pushed) {
            stub.pushed[stub.push_count++] = operand;
            pc += opcode == PUSH_BYTE ? 2 : 1;
        } else if (opcode == SHORT_JUMP) {
            pc = member(pc + 2, (int8_t)operand);
        } else if (harmless_size(code)) {
            pc += harmless_size(code);
        } else {
            break;
        }
    }
    stub.target = far_jump_target(reader, pc);
    return stub;
}

vm_address trace_tail_target(struct reader *reader, vm_address pc)
{
    uint32_t code = read_u32(reader, pc) & 0xffffff;
    if (code == ADD_BYTE_TO_SP || code == ADD_TO_SP)
        pc += code == ADD_TO_SP ? 7 : 4;
    return far_jump_target(reader, pc);
}

bool code_jumps_to(struct reader *reader, vm_address start, vm_address end, vm_address target)
{
    for (vm_address pc = start; pc < end; pc++) {
        uint8_t opcode = read_u8(reader, pc);
        if ((opcode == JUMP && far_jump_target(reader, pc) == target) ||
            (opcode == SHORT_JUMP && member(pc + 2, (int8_t)read_u8(reader, pc + 1)) == target))
            return true;
    }
    return false;
}

/* Such an instruction ends with its displacement, of one byte or of four, and then the constant. */
bool code_stores_constant(struct reader *reader, vm_address start, vm_address end, int32_t offset,
                          uint32_t value)
{
    unsigned unused_bits = offset == (int8_t)offset ? 24 : 0;
    uint64_t wanted = ((uint64_t)value << (32 - unused_bits) | (uint32_t)offset) << unused_bits;
    for (vm_address pc = start; pc < end; pc++)
        if (read_u64(reader, pc) << unused_bits == wanted)
            return true;
    return false;
}

/* Instructions differ in length, so only the return itself can be told. */
bool code_only_returns(struct reader *reader, vm_address pc)
{
    return read_u8(reader, pc) == RETURN;
}
