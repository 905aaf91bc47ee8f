#include "inspect/unwind/corrections.h"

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

struct unwind_rule correct_ffi_call_rule(struct reader *reader, vm_address pc, bool at_call,
                                         const struct unwind_rule *rule)
{
    enum {
        END_BRANCH = 0xf3,
        PUSH_RBP = 0x55,
        PUSH_RBX = 0x53,
        RETURN = 0xc3,
        SET_FRAME_POINTER = 0xe58948
    };

    struct unwind_rule corrected = *rule;
    corrected.plainly_saved = 0;
    uint32_t code = at_call ? 0 : read_u32(reader, pc) & 0xffffff;
    uint8_t opcode = code & 0xff;
    bool has_no_frame =
        opcode == PUSH_RBP || opcode == RETURN || (opcode == END_BRANCH && !rule->function_offset);
    if (has_no_frame || code == SET_FRAME_POINTER) {
        corrected.cfa_base = REGISTER_SP;
        corrected.cfa_offset = has_no_frame ? 8 : 16;
        corrected.saved[SAVED_RBP] = (struct saved_register){.base = REGISTER_RBP};
    }
    if (has_no_frame || code == SET_FRAME_POINTER || opcode == PUSH_RBX)
        corrected.saved[SAVED_RBX] = (struct saved_register){.base = REGISTER_RBX};
    return corrected;
}

bool is_signal_return(struct reader *reader, vm_address pc)
{
    (void)reader, (void)pc;
    return false;
}

static void describe_plain_frame(int32_t size, struct unwind_rule *out)
{
    *out = (struct unwind_rule){
        .kind = UNWIND_TO_CALLER, .cfa_base = REGISTER_SP, .cfa_offset = size, .function_offset = 1};
    for (int i = 0; i < UNWIND_SAVED_COUNT; i++)
        out->saved[i].base = saved_numbers[i];
    out->saved[SAVED_PC] = (struct saved_register){SAVED_BY_CFA, true, -8};
}

void correct_rule(struct reader *reader, vm_address pc, struct unwind_rule *rule)
{
    static const uint8_t call_and_return[] = {0xff, 0xd0, 0x48, 0x83, 0xc4, 0x08, 0xc3};
    uint8_t code[sizeof call_and_return];
    if (rule->kind != UNWIND_NO_INFO || !reader_copy(reader, pc - 1, code, sizeof code) ||
        memcmp(code, call_and_return, sizeof code) != 0)
        return;
    describe_plain_frame(16, rule);
}

bool describe_clone(struct reader *reader, const struct registers *registers, struct unwind_rule *out)
{
    /* The call; a test of its result; a jump for an error; one over the return, for the new thread. */
    uint8_t code[10];
    if (!reader_copy(reader, registers->value[REGISTER_PC] - 2, code, sizeof code) ||
        memcmp(code, "\x0f\x05\x48\x85\xc0\x7c", 6) != 0 || memcmp(code + 7, "\x74\x01\xc3", 3) != 0)
        return false;
    describe_plain_frame(8, out);
    /* A thread that is blocked here, and so has no known result, is the parent of a vfork. */
    if (register_known(registers, REGISTER_RAX) && !registers->value[REGISTER_RAX])
        out->kind = UNWIND_OUTERMOST;
    return true;
}

bool passes_result_on(struct reader *reader, vm_address pc)
{
    /* A call through a register or what it points at; a move from eax or rax to the first argument;
     * a call. */
    uint8_t code[6];
    return reader_copy(reader, pc - 1, code, sizeof code) && code[0] == 0xff && (code[1] & 0x38) == 0x10 &&
           (memcmp(code + 2, "\x89\xc7\xe8", 3) == 0 || memcmp(code + 2, "\x48\x89\xc7\xe8", 4) == 0 ||
            memcmp(code + 2, "\x48\x63\xf8\xe8", 4) == 0);
}
