#include "symbolize/trace/machine/machine.h"
#include "symbolize/trace/machine/arch/x86_64/form.h"

/* The last guard of a loop is inverted: it jumps back, and the jump after it exits. */
static enum machine_kind classify_jump(const struct record_trace *record, enum form_branch branch,
                                       struct trace_instruction *out)
{
    enum {
        LOOP_END_SIZE = 17 /* two conditional jumps and a plain one */
    };
    uint64_t target = out->target - record->code_address;
    bool is_conditional = branch != FORM_JUMP;
    bool closes_loop = record->loop_offset && target == record->loop_offset &&
                       record->code_size - out->offset <= LOOP_END_SIZE;
    if (target < record->code_size && (target || is_conditional))
        out->branch = TRACE_BRANCH_INSIDE;
    else
        out->branch = is_conditional || record->loop_offset ? TRACE_BRANCH_EXIT : TRACE_BRANCH_LINK;
    if (!is_conditional || (out->branch != TRACE_BRANCH_EXIT && !closes_loop))
        return MACHINE_PLAIN;
    return branch == FORM_JUMP_IF_PARITY ? MACHINE_SECOND_GUARD : MACHINE_GUARD;
}

static struct machine_instruction classify(const struct record_trace *record, const struct form *form,
                                           int64_t displacement, struct trace_instruction *out)
{
    struct machine_instruction result = {.kind = form->kind, .written = form->written};
    if (form->branch && form->displacement_size)
        out->target = record->code_address + out->offset + out->size + (uint64_t)displacement;
    if (form->branch == FORM_CALL)
        out->branch = TRACE_BRANCH_CALL;
    else if (form->branch)
        result.kind = classify_jump(record, form->branch, out);
    return result;
}

struct half_store {
    uint32_t registers; /* as in the form */
    int64_t displacement;
};

/* `previous` is where the instruction before stored 4 bytes, and becomes where this one does. */
static bool stores_other_half(struct half_store store, struct half_store *previous)
{
    bool is_other = store.registers && store.registers == previous->registers &&
                    llabs(store.displacement - previous->displacement) == 4;
    *previous = is_other ? (struct half_store){0} : store;
    return is_other;
}

struct machine_instruction *machine_decode(const struct trace *trace, struct code_window extent,
                                           struct code_piece *piece)
{
    const struct record_trace *record = trace->record;
    ARRAY(struct trace_instruction) instructions = {0};
    ARRAY(struct machine_instruction) machine = {0};
    struct half_store stored = {0};
    struct form form;
    uint32_t offset = extent.start;
    for (; offset < extent.end && form_of(trace->code + offset, extent.end - offset, &form);
         offset += form.size) {
        int64_t displacement = form_displacement(&form, trace->code + offset);
        struct trace_instruction instruction = {
            .offset = offset, .size = form.size, .exit = POSITION_UNKNOWN};
        struct machine_instruction next = classify(record, &form, displacement, &instruction);
        next.continues_previous =
            stores_other_half((struct half_store){form.half_store_registers, displacement}, &stored);
        *ARRAY_PUSH(instructions) = instruction;
        *ARRAY_PUSH(machine) = next;
    }
    piece->instructions = instructions.items;
    piece->count = offset == extent.end ? instructions.count : 0;
    return machine.items;
}

/* LuaJIT assembles backwards. It takes back a `test` that it has emitted, offset and all, if the instruction
 * before turns out to set the same flags. That `test` compares with zero. */
bool machine_starts_at_snapshot(const struct trace *trace, uint32_t snapshot)
{
    uint32_t ref = trace->snapshots[snapshot].raw.ref;
    while (ref < trace->ir.end && !ir_has_code(ir_at(&trace->ir, ref)))
        ref++;
    const struct ir_entry *first = ir_at(&trace->ir, ref), *constant = ir_at(&trace->ir, first->right);
    bool is_integer = constant->opcode == IR_KINT || constant->opcode == IR_KINT64;
    return ir_family(first) != FAMILY_COMPARE || !is_integer || constant->value;
}
