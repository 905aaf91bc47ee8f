#include "inspect/unwind/lost_registers.h"

#include "inspect/arch/arm64/instruction.h"

enum {
    FRAME_ALIGNMENT = 16,
    LARGEST_FRAME = 16 * 1024
};

static uint32_t guess_word(struct reader *reader, vm_address address)
{
    uint32_t word;
    return reader_copy_guess(reader, address, &word, sizeof word) ? word : 0;
}

/* The function that a call to `target` ends up in. */
static vm_address past_plt(struct reader *reader, vm_address target)
{
    vm_address at = target + (is_hint(guess_word(reader, target)) ? INSTRUCTION_SIZE : 0), function;
    uint32_t first = guess_word(reader, at);
    struct access load = access_of(guess_word(reader, at + INSTRUCTION_SIZE));
    if (!is_page_of_x16(first) || !load.count || load.base != REGISTER_X16)
        return target;
    int64_t pages = (int64_t)signed_bit_field(first, 5, 19) * 4 + bit_field(first, 29, 2);
    vm_address entry = member(((at >> 12) + (vm_address)pages) << 12, load.offset);
    return reader_copy_guess(reader, entry, &function, sizeof function) ? function : 0;
}

/* The function that the instruction at `call` calls directly, or 0. */
static vm_address callee_of(struct reader *reader, vm_address call)
{
    struct branch branch = branch_of(call % INSTRUCTION_SIZE ? 0 : guess_word(reader, call));
    return branch.kind == BRANCH_CALL && !branch.is_indirect ? past_plt(reader, member(call, branch.distance))
                                                             : 0;
}

static vm_address callee_before(struct reader *reader, vm_address slot)
{
    vm_address return_address = without_signature(read_u64(reader, slot));
    return return_address > READER_PAGE_SIZE ? callee_of(reader, return_address - INSTRUCTION_SIZE) : 0;
}

/* The frame record lies where the return address of a call to this function does. */
static void recover_frame_pointer(struct reader *reader, vm_address function, struct registers *registers)
{
    vm_address sp = registers->value[REGISTER_SP];
    for (vm_address record = sp; record - sp < LARGEST_FRAME; record += FRAME_ALIGNMENT) {
        if (callee_before(reader, record + sizeof record) == function) {
            register_set(registers, REGISTER_FP, record);
            return;
        }
    }
}

/* Returns the end of a call from `caller` to `function` at which the caller's own return address lies
 * `distance` above its stack pointer, or 0. */
static vm_address find_call(const struct target *target, struct reader *reader, vm_address caller,
                            vm_address function, int64_t distance)
{
    enum {
        LONGEST_CALLER = 8 * 1024
    };
    for (vm_address call = caller; call - caller < LONGEST_CALLER; call += INSTRUCTION_SIZE) {
        struct unwind_rule rule;
        if (callee_of(reader, call) != function)
            continue;
        if (!unwind_rule_derive(target, reader, call, &rule) || call - rule.function_offset != caller)
            return 0;
        if (rule.cfa_base == REGISTER_SP && rule.saved[SAVED_PC].in_memory &&
            rule.cfa_offset + rule.saved[SAVED_PC].offset == distance)
            return call + INSTRUCTION_SIZE;
    }
    return 0;
}

/* A leaf's return address is nowhere on the stack, but its caller's is, near the bottom of the caller's
 * frame. The call before that address names the caller, whose code then has the call of the leaf. */
static void recover_link_register(const struct target *target, struct reader *reader, vm_address function,
                                  vm_address callers_sp, struct registers *registers)
{
    enum {
        SAVE_AREA_SIZE = 128
    };
    for (int32_t distance = 0; distance < SAVE_AREA_SIZE; distance += (int32_t)sizeof function) {
        vm_address caller = callee_before(reader, member(callers_sp, distance));
        vm_address return_address = caller ? find_call(target, reader, caller, function, distance) : 0;
        if (return_address) {
            register_set(registers, REGISTER_LR, return_address);
            return;
        }
    }
}

void recover_registers(const struct target *target, struct reader *reader, const struct unwind_rule *rule,
                       vm_address pc, struct registers *registers)
{
    vm_address function = pc - rule->function_offset;
    if (rule->cfa_in_memory)
        return;
    if (rule->cfa_base == REGISTER_FP && !register_known(registers, REGISTER_FP))
        recover_frame_pointer(reader, function, registers);
    if (rule->cfa_base == REGISTER_SP && !register_known(registers, REGISTER_LR))
        recover_link_register(target, reader, function,
                              member(registers->value[REGISTER_SP], rule->cfa_offset), registers);
}
