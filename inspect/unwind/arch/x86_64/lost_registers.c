#include "inspect/unwind/lost_registers.h"

#include "inspect/arch/jit_code.h"

enum {
    CALL = 0xe8,
    CALL_THROUGH_MEMORY = 0x15ff,
    LARGEST_FRAME = 16 * 1024,
    FRAME_ALIGNMENT = 16
};

static bool follows_call_to(struct reader *reader, vm_address return_address, vm_address function)
{
    uint8_t code[6];
    int32_t distance;
    if (!reader_copy_guess(reader, return_address - sizeof code, code, sizeof code))
        return false;
    memcpy(&distance, code + 2, sizeof distance);
    vm_address target = member(return_address, distance);
    bool is_indirect = (code[1] << 8 | code[0]) == CALL_THROUGH_MEMORY;
    uint64_t at_target;
    if ((!is_indirect && code[1] != CALL) || !reader_copy_guess(reader, target, &at_target, sizeof at_target))
        return false;
    if (is_indirect)
        return at_target == function;
    /* A call to another module goes through a stub in the PLT. */
    return target == function ||
           stub_follow(reader, &(struct registers){.value[REGISTER_PC] = target}).target == function;
}

/* Whether the bytes before `address` are a call through a register, or through memory that one points to. */
static bool follows_call_by_pointer(struct reader *reader, vm_address address)
{
    uint8_t code[7];
    if (!reader_copy_guess(reader, address - sizeof code, code, sizeof code))
        return false;
    for (size_t at = 0; at + 1 < sizeof code; at++) {
        unsigned mode = code[at + 1] >> 6, base = code[at + 1] & 7;
        size_t displacement = mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0;
        size_t size = 2 + displacement + (mode != 3 && base == 4);
        if (code[at] == 0xff && (code[at + 1] & 0x38) == 0x10 && at + size == sizeof code)
            return true;
    }
    return false;
}

/* The distance from SP to the CFA, from the registers that the function saves and the one constant that it
 * takes from SP. 0 if its code up to `pc` may move SP in another way, as alloca does. */
static uint32_t fixed_frame_size(struct reader *reader, const struct unwind_rule *rule, vm_address pc)
{
    enum {
        LONGEST_CODE = 4096,
        PROLOGUE_SIZE = 64,
        SUBTRACT_BYTE = 0xec8348,
        SUBTRACT_WORD = 0xec8148,
        ALIGN = 0xe48348,
        SUBTRACT_REGISTER = 0xc42948,
        ANY_REGISTER = 0x380004
    };
    uint32_t saved = 16, locals = 0;
    for (size_t i = 0; i < UNWIND_SAVED_COUNT; i++)
        if (rule->saved[i].in_memory && rule->saved[i].offset < 0)
            saved += i != SAVED_RBP && i != SAVED_PC ? 8 : 0;
    for (uint32_t at = 0; at < rule->function_offset; at++) {
        vm_address address = pc - rule->function_offset + at;
        uint32_t code = read_u32(reader, address) & 0xffffff;
        bool subtracts = code == SUBTRACT_BYTE || code == SUBTRACT_WORD;
        if (at == LONGEST_CODE || code == ALIGN || (code & ~(uint32_t)ANY_REGISTER) == SUBTRACT_REGISTER ||
            (subtracts && (locals || at > PROLOGUE_SIZE)))
            return 0;
        if (subtracts)
            locals = code == SUBTRACT_BYTE ? read_u8(reader, address + 3) : read_u32(reader, address + 3);
    }
    return saved + locals;
}

void recover_registers(const struct target *target, struct reader *reader, const struct unwind_rule *rule,
                       vm_address pc, struct registers *registers)
{
    (void)target;
    if (rule->cfa_base != REGISTER_RBP || rule->cfa_in_memory)
        return;
    /* An indirect call does not show its target, so only the frame's size can confirm it. */
    uint32_t size = fixed_frame_size(reader, rule, pc);
    vm_address expected = registers->value[REGISTER_SP] + size;
    if (size && expected % FRAME_ALIGNMENT == 0 &&
        follows_call_by_pointer(reader, read_u64(reader, expected - 8))) {
        register_set(registers, REGISTER_RBP, member(expected, -rule->cfa_offset));
        return;
    }
    vm_address first = (registers->value[REGISTER_SP] + FRAME_ALIGNMENT) & -(vm_address)FRAME_ALIGNMENT;
    for (vm_address cfa = first; cfa - first < LARGEST_FRAME; cfa += FRAME_ALIGNMENT) {
        vm_address return_address = read_u64(reader, cfa - 8);
        if (return_address > READER_PAGE_SIZE &&
            follows_call_to(reader, return_address, pc - rule->function_offset)) {
            register_set(registers, REGISTER_RBP, member(cfa, -rule->cfa_offset));
            return;
        }
    }
}
