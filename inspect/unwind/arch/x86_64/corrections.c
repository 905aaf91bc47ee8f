#include "inspect/unwind/corrections.h"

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
