#include "inspect/arch/vm_frames.h"

enum {
    WORD = 8,
    /* An exit's stub pushes the low byte of its number, and then the high one. */
    EXIT_STUB_WORDS = 2,
    /* An exit saves the registers in the order of their encoding, where rdx is the third. */
    SAVED_RDX = 2
};

vm_address c_frame_by_rule(vm_address sp, const struct interpreter_rule *rule, struct stub stub)
{
    return member(sp, rule->stack_offset) - WORD * (vm_address)stub.push_count;
}

int32_t c_frame_return_offset(const struct vm_layout *layout)
{
    return layout->c_frame.size - WORD;
}

/* A register whose save area is below the stack pointer is not saved yet, or is already restored. */
void c_frame_leave(struct reader *reader, const struct vm_layout *layout, const struct interpreter_map *map,
                   vm_address c_frame, unsigned flags, struct registers *registers)
{
    (void)flags;
    vm_address cfa = member(c_frame, layout->c_frame.size);
    registers->known &= map ? CALLEE_SAVED_REGISTERS : 0;
    register_set(registers, REGISTER_PC, read_u64(reader, cfa - WORD));
    for (unsigned i = 0; map && i < map->saved_register_count && i < INTERPRETER_MAX_SAVED_REGISTERS; i++) {
        struct saved_slot saved = map->saved_registers[i];
        if (c_frame + saved.offset >= registers->value[REGISTER_SP] && saved.number < REGISTER_COUNT)
            register_set(registers, saved.number, read_u64(reader, c_frame + saved.offset));
    }
    register_set(registers, REGISTER_SP, cfa);
}

static bool return_through(struct reader *reader, vm_address slot, struct registers *registers)
{
    register_set(registers, REGISTER_PC, read_u64(reader, slot));
    register_set(registers, REGISTER_SP, slot + WORD);
    return registers->value[REGISTER_PC];
}

void subroutine_leave(struct reader *reader, const struct interpreter_rule *rule, struct registers *registers)
{
    return_through(reader, member(registers->value[REGISTER_SP], rule->stack_offset), registers);
}

vm_address trace_stack_pointer(vm_address c_frame, uint32_t spill_size)
{
    return c_frame - TRACE_GAP - spill_size;
}

vm_address first_return_slot(const struct registers *inner, vm_address sp)
{
    (void)inner;
    return sp - WORD;
}

vm_address return_address_at(struct reader *reader, vm_address slot)
{
    return read_u64(reader, slot);
}

vm_address return_address_in_register(const struct registers *registers)
{
    (void)registers;
    return 0;
}

vm_address catcher_address(struct reader *reader, const struct vm_layout *layout,
                           const struct registers *registers, vm_address c_frame)
{
    (void)layout, (void)registers;
    return read_u64(reader, c_frame - WORD);
}

bool assume_no_frame(struct reader *reader, struct registers *registers)
{
    return return_through(reader, registers->value[REGISTER_SP], registers);
}

bool assume_frame_pointer(struct reader *reader, struct registers *registers)
{
    enum {
        LARGEST_FRAME = 64 * 1024
    };
    vm_address frame = registers->value[REGISTER_RBP];
    if (!register_known(registers, REGISTER_RBP) || frame - registers->value[REGISTER_SP] > LARGEST_FRAME)
        return false;
    register_set(registers, REGISTER_RBP, read_u64(reader, frame));
    return return_through(reader, frame + WORD, registers);
}

struct trace_exit exit_being_taken(struct reader *reader, const struct registers *registers,
                                   const struct interpreter_rule *rule, struct stub stub, uint32_t vm_state)
{
    if (rule->exit == EXIT_IN_REGISTER)
        return (struct trace_exit){(int32_t)vm_state > 0 ? vm_state
                                                         : (uint32_t)registers->value[REGISTER_RCX],
                                   (uint16_t)registers->value[REGISTER_RAX]};
    vm_address words = c_frame_by_rule(registers->value[REGISTER_SP], rule, stub);
    uint32_t low = stub.push_count == EXIT_STUB_WORDS ? stub.pushed[0] : read_u8(reader, words + WORD);
    uint32_t high = stub.push_count ? stub.pushed[stub.push_count - 1] : read_u8(reader, words);
    return (struct trace_exit){vm_state, high << 8 | low};
}

/* The last two registers overwrite the words that the stub pushed. */
vm_address exit_saved_registers(vm_address sp, const struct interpreter_rule *rule)
{
    return member(sp, rule->stack_offset + (EXIT_STUB_WORDS - GENERAL_REGISTER_COUNT) * WORD);
}

struct exit_registers exit_read_registers(struct reader *reader, vm_address saved_registers,
                                          const struct registers *handler)
{
    (void)handler;
    struct exit_registers saved = {0};
    reader_copy(reader, saved_registers, saved.value, sizeof saved.value);
    saved.usual_base = saved.value[SAVED_RDX];
    return saved;
}
