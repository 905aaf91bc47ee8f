#include "inspect/arch/vm_frames.h"

#include "inspect/arch/arm64/exit_stubs.h"
#include "inspect/arch/signature.h"

enum {
    WORD = 8,
    /* The saved frame pointer, and then the return address. */
    FRAME_RECORD_SIZE = 2 * WORD,
    LARGEST_FRAME = 64 * 1024
};

vm_address c_frame_by_rule(vm_address sp, const struct interpreter_rule *rule, struct stub stub)
{
    (void)stub;
    return member(sp, rule->stack_offset);
}

/* In 2021 the frame record moved from the bottom of the C frame to its top, and the link to the previous
 * C frame took its place. */
static int32_t frame_record_offset(const struct vm_layout *layout)
{
    return layout->c_frame.previous ? 0 : layout->c_frame.size - FRAME_RECORD_SIZE;
}

int32_t c_frame_return_offset(const struct vm_layout *layout)
{
    return frame_record_offset(layout) + WORD;
}

vm_address return_address_at(struct reader *reader, vm_address slot)
{
    return without_signature(read_u64(reader, slot));
}

vm_address return_address_in_register(const struct registers *registers)
{
    return register_known(registers, REGISTER_LR) ? without_signature(registers->value[REGISTER_LR]) : 0;
}

void c_frame_leave(struct reader *reader, const struct vm_layout *layout, const struct interpreter_map *map,
                   vm_address c_frame, unsigned flags, struct registers *registers)
{
    vm_address record = member(c_frame, frame_record_offset(layout));
    vm_address return_address = flags & RULE_RETURN_UNSAVED ? return_address_in_register(registers)
                                                            : return_address_at(reader, record + WORD);
    registers->known &= flags & RULE_REGISTERS_UNSAVED ? CALLEE_SAVED_REGISTERS : 0;
    if (!(flags & RULE_RETURN_UNSAVED))
        register_set(registers, REGISTER_FP, read_u64(reader, record));
    unsigned count = map && !(flags & RULE_REGISTERS_UNSAVED) ? map->saved_register_count : 0;
    for (unsigned i = 0; i < count && i < INTERPRETER_MAX_SAVED_REGISTERS; i++) {
        struct saved_slot saved = map->saved_registers[i];
        if (saved.number < REGISTER_COUNT)
            register_set(registers, saved.number, read_u64(reader, c_frame + saved.offset));
    }
    register_set(registers, REGISTER_PC, return_address);
    register_set(registers, REGISTER_SP, member(c_frame, layout->c_frame.size));
}

bool assume_no_frame(struct reader *reader, struct registers *registers)
{
    (void)reader;
    register_set(registers, REGISTER_PC, return_address_in_register(registers));
    registers->known &= ~REGISTER_BIT(REGISTER_LR);
    return registers->value[REGISTER_PC];
}

void subroutine_leave(struct reader *reader, const struct interpreter_rule *rule, struct registers *registers)
{
    (void)rule;
    assume_no_frame(reader, registers);
}

vm_address trace_stack_pointer(vm_address c_frame, uint32_t spill_size)
{
    return c_frame - TRACE_GAP - spill_size;
}

/* The callee saves it anywhere in its frame. */
vm_address first_return_slot(const struct registers *inner, vm_address sp)
{
    return sp - inner->value[REGISTER_SP] < LARGEST_FRAME ? inner->value[REGISTER_SP] : sp;
}

/* The runtime restores the catcher's frame pointer too. */
vm_address catcher_address(struct reader *reader, const struct vm_layout *layout,
                           const struct registers *registers, vm_address c_frame)
{
    (void)reader;
    bool is_catcher = register_known(registers, REGISTER_FP) &&
                      registers->value[REGISTER_FP] == member(c_frame, frame_record_offset(layout));
    return is_catcher ? registers->value[REGISTER_PC] : 0;
}

/* Also assumes that the frame record is at the top of the frame. */
bool assume_frame_pointer(struct reader *reader, struct registers *registers)
{
    vm_address record = registers->value[REGISTER_FP];
    if (!register_known(registers, REGISTER_FP) || record - registers->value[REGISTER_SP] > LARGEST_FRAME)
        return false;
    registers->known &= ~REGISTER_BIT(REGISTER_LR);
    register_set(registers, REGISTER_FP, read_u64(reader, record));
    register_set(registers, REGISTER_PC, return_address_at(reader, record + WORD));
    register_set(registers, REGISTER_SP, record + FRAME_RECORD_SIZE);
    return registers->value[REGISTER_PC];
}

struct trace_exit exit_being_taken(struct reader *reader, const struct registers *registers,
                                   const struct interpreter_rule *rule, struct stub stub, uint32_t vm_state)
{
    (void)vm_state;
    if (stub.kind != STUB_OTHER)
        return (struct trace_exit){stub.trace, stub.exit};
    return exit_of_stub(reader, registers->value[REGISTER_LR],
                        read_u64(reader, member(registers->value[REGISTER_SP], rule->stack_offset)));
}

/* The handler saves the floating-point registers, and above them the general ones. */
vm_address exit_saved_registers(vm_address sp, const struct interpreter_rule *rule)
{
    return member(sp, rule->stack_offset - GENERAL_REGISTER_COUNT * WORD);
}

/* The handler has loaded the trace's base into a register that calls preserve. */
struct exit_registers exit_read_registers(struct reader *reader, vm_address saved_registers,
                                          const struct registers *handler)
{
    struct exit_registers saved = {0};
    reader_copy(reader, saved_registers, saved.value, sizeof saved.value);
    saved.usual_base = (register_known(handler, REGISTER_BASE) ? handler->value : saved.value)[REGISTER_BASE];
    return saved;
}
