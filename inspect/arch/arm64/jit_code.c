#include "inspect/arch/jit_code.h"

#include "inspect/arch/arm64/exit_stubs.h"
#include "inspect/arch/arm64/instruction.h"

enum {
    /* A trace has at most 500 exits by default. */
    MAX_EXIT_STUBS = 4096,
    MAX_CALLBACK_STEPS = 6,
    LONGEST_EPILOGUE = 24
};

#define SAVE_LINK_REGISTER UINT32_C(0xf90003fe) /* str x30, [sp] */

static bool is_direct(struct branch branch, enum branch_kind kind)
{
    return branch.kind == kind && !branch.is_indirect;
}

/* Where a branch at `pc` goes. One that must reach far has loaded its target from the global_State. */
static vm_address far_target(struct reader *reader, const struct registers *registers, vm_address pc)
{
    struct branch branch = branch_of(read_u32(reader, pc));
    if (!branch.is_indirect)
        return branch.kind == BRANCH_JUMP || branch.kind == BRANCH_CALL ? member(pc, branch.distance) : 0;
    struct access load = access_of(read_u32(reader, pc - INSTRUCTION_SIZE));
    bool is_loaded = access_moves(&load, REGISTER_LR) && load.base == REGISTER_X22 &&
                     branch.target_register == REGISTER_LR && register_known(registers, REGISTER_X22);
    return is_loaded ? read_u64(reader, member(registers->value[REGISTER_X22], load.offset)) : 0;
}

/* Returns the address of the trace's number if `start` is the start of the stubs' common part, or else 0. */
static vm_address number_after(struct reader *reader, vm_address start)
{
    if (read_u32(reader, start) != SAVE_LINK_REGISTER)
        return 0;
    vm_address call = start + INSTRUCTION_SIZE;
    call += branch_of(read_u32(reader, call)).kind == BRANCH_CALL ? 0 : INSTRUCTION_SIZE;
    bool is_common = branch_of(read_u32(reader, call)).kind == BRANCH_CALL &&
                     is_trace_number(read_u32(reader, call + INSTRUCTION_SIZE));
    return is_common ? call + INSTRUCTION_SIZE : 0;
}

static struct stub exit_stub(struct reader *reader, const struct registers *registers, enum stub_kind kind,
                             vm_address number, vm_address return_address)
{
    struct trace_exit exit = exit_of_stub(reader, number, return_address);
    return (struct stub){far_target(reader, registers, number - INSTRUCTION_SIZE), kind, (uint16_t)exit.trace,
                         (uint16_t)exit.number};
}

/* Whether a jump lies in the row of stubs that follows a trace. */
static bool is_patched_stub(struct reader *reader, vm_address pc)
{
    for (int i = 0; i < MAX_EXIT_STUBS; i++) {
        pc -= INSTRUCTION_SIZE;
        uint32_t word = read_u32(reader, pc);
        struct branch branch = branch_of(word);
        if (is_direct(branch, BRANCH_CALL))
            return number_after(reader, member(pc, branch.distance));
        if (!is_direct(branch, BRANCH_JUMP))
            return is_trace_number(word) &&
                   (number_after(reader, pc - 2 * (vm_address)INSTRUCTION_SIZE) == pc ||
                    number_after(reader, pc - 3 * (vm_address)INSTRUCTION_SIZE) == pc);
    }
    return false;
}

/* A callback's stub loads its slot's number into w9 and jumps to a common part. That loads its target into
 * x11 and the global_State into x10, from the words behind it, and jumps. */
static vm_address callback_target(struct reader *reader, vm_address pc)
{
    for (int step = 0; step < MAX_CALLBACK_STEPS; step++) {
        uint32_t word = read_u32(reader, pc);
        struct branch branch = branch_of(word);
        bool loads_slot = (word & 0xffe0001f) == 0x52800009, loads_word = (word & 0xff00001e) == 0x5800000a;
        if (branch.kind == BRANCH_JUMP && branch.is_indirect && branch.target_register == REGISTER_X10 + 1)
            return read_u64(reader, pc + 2 * (vm_address)INSTRUCTION_SIZE);
        if (!is_direct(branch, BRANCH_JUMP) && !loads_slot && !loads_word && !is_hint(word))
            break;
        pc = member(pc, branch.kind == BRANCH_JUMP ? branch.distance : INSTRUCTION_SIZE);
    }
    return 0;
}

struct stub stub_follow(struct reader *reader, const struct registers *registers)
{
    vm_address pc = registers->value[REGISTER_PC], number;
    uint32_t word = read_u32(reader, pc);
    struct branch branch = branch_of(word);
    if (is_direct(branch, BRANCH_CALL) && (number = number_after(reader, member(pc, branch.distance))))
        return exit_stub(reader, registers, STUB_WHOLE_EXIT, number, pc + INSTRUCTION_SIZE);
    for (vm_address done = 0; done <= 2 * (vm_address)INSTRUCTION_SIZE; done += INSTRUCTION_SIZE)
        if ((number = number_after(reader, pc - done)) > pc)
            return exit_stub(reader, registers, STUB_REST_OF_EXIT, number,
                             done ? read_u64(reader, registers->value[REGISTER_SP])
                                  : registers->value[REGISTER_LR]);
    if (is_direct(branch, BRANCH_JUMP) && is_patched_stub(reader, pc))
        return (struct stub){member(pc, branch.distance), .kind = STUB_TO_SIDE_TRACE};
    vm_address target = callback_target(reader, pc);
    return (struct stub){.target = target || branch.kind != BRANCH_JUMP ? target
                                                                        : far_target(reader, registers, pc)};
}

vm_address trace_tail_target(struct reader *reader, vm_address pc)
{
    struct sum sum = sum_of(read_u32(reader, pc));
    pc += sum.is_sum && sum.to == REGISTER_SP ? INSTRUCTION_SIZE : 0;
    struct branch branch = branch_of(read_u32(reader, pc));
    return is_direct(branch, BRANCH_JUMP) ? member(pc, branch.distance) : 0;
}

bool code_jumps_to(struct reader *reader, vm_address start, vm_address end, vm_address target)
{
    for (vm_address pc = start; pc < end; pc += INSTRUCTION_SIZE) {
        struct branch branch = branch_of(read_u32(reader, pc));
        if (is_direct(branch, BRANCH_JUMP) && member(pc, branch.distance) == target)
            return true;
    }
    return false;
}

/* The VM's states are negative, so MOVN loads them. */
bool code_stores_constant(struct reader *reader, vm_address start, vm_address end, int32_t offset,
                          uint32_t value)
{
    uint64_t holders = 0;
    for (vm_address pc = start & -(vm_address)INSTRUCTION_SIZE; pc < end; pc += INSTRUCTION_SIZE) {
        uint32_t word = read_u32(reader, pc);
        struct access store = access_of(word);
        if (store.count == 1 && !store.is_load && !store.is_vector && store.size == sizeof value &&
            store.offset == offset && holders & REGISTER_BIT(store.registers[0]))
            return true;
        if ((word & 0xffe00000) == 0x12800000 && ~bit_field(word, 5, 16) == value)
            holders |= REGISTER_BIT(bit_field(word, 0, 5));
    }
    return false;
}

bool code_only_returns(struct reader *reader, vm_address pc)
{
    enum branch_kind kind = BRANCH_NONE;
    for (vm_address i = 0; i < LONGEST_EPILOGUE && kind == BRANCH_NONE; i++)
        kind = branch_of(read_u32(reader, pc + i * INSTRUCTION_SIZE)).kind;
    return kind == BRANCH_RETURN;
}
