#include "inspect/encode/aborts.h"

#include "inspect/encode/sample_writer.h"
#include "inspect/luajit/value.h"

enum {
    /* A penalty cache entry lasts until 64 other places have aborted, which takes longer than this. */
    WATCH_NANOSECONDS = 3 * 1000 * 1000,
    JIT_FLAG_ON = 1
};

/* An entry is a reference to a bytecode, then the penalty and the error in 16 bits each. */
static uint32_t read_changes(struct reader *reader, const struct vm_layout *layout, vm_address cache,
                             uint64_t *known, struct penalty *out)
{
    uint32_t pc_size = (uint32_t)reference_size(layout);
    uint32_t count = 0;
    for (uint32_t i = 0; i < PENALTY_SLOTS; i++, cache += 2 * pc_size) {
        vm_address pc = read_ref(reader, layout, cache);
        if (!pc)
            break;
        uint64_t penalty_and_error = read_u32(reader, cache + pc_size);
        if (known[i] != (pc ^ penalty_and_error << 32))
            out[count++] = (struct penalty){.pc = pc, .error = (uint32_t)(penalty_and_error >> 16)};
        known[i] = pc ^ penalty_and_error << 32;
    }
    return count;
}

static bool jit_is_off(struct reader *reader, const struct vm_layout *layout, vm_address jit)
{
    uint32_t flags = layout->has_jit ? JIT_FLAG_ON : 0;
    if (layout->features & VM_FEATURE_PENALTIES)
        reader_copy(reader, member(jit, layout->jit.flags), &flags, sizeof flags);
    return !(flags & JIT_FLAG_ON);
}

void watch_penalties(struct sample_writer *writer, const struct stack *stack, uint64_t time)
{
    struct penalty_watch *watch = &writer->penalties;
    /* Every VM starts with its JIT off and soon turns it on, so check at every sample while it is off. */
    bool is_due = time >= watch->next_time || watch->jit_is_off;
    if (!stack->build || !stack->global || stack->state == VM_STATE_TRACE || !is_due)
        return;
    struct record_penalties *record =
        ring_reserve(&writer->ring, sizeof *record + PENALTY_SLOTS * sizeof *record->entries);
    if (!record)
        return;
    struct reader *reader = &writer->walker->reader;
    const struct vm_layout *layout = stack->build->layout;
    vm_address jit = member(stack->global, layout->global.jit);
    bool is_new = watch->global != stack->global;
    if (is_new)
        *watch = (struct penalty_watch){.global = stack->global};
    watch->next_time = time + WATCH_NANOSECONDS;

    bool is_off = jit_is_off(reader, layout, jit);
    uint32_t count = 0;
    if (!is_off && layout->features & VM_FEATURE_PENALTIES)
        count =
            read_changes(reader, layout, member(jit, layout->jit.penalties), watch->entries, record->entries);
    if (!count && !is_new && is_off == watch->jit_is_off)
        return;
    watch->jit_is_off = is_off;
    *record = (struct record_penalties){
        .global = stack->global, .vm_build = stack->build->session_index, .jit_is_off = is_off};
    ring_commit(&writer->ring, RECORD_PENALTIES,
                (uint32_t)(sizeof *record + count * sizeof *record->entries));
}

bool write_abort(struct sample_writer *writer, const struct vm_build *build, vm_address start_prototype,
                 vm_address stop_prototype, struct record_abort record)
{
    reader_forget(&writer->walker->reader);
    sample_writer_begin_round(writer);
    struct sample_frame start = {.position = POSITION_UNKNOWN};
    struct sample_frame stop = start;
    if (define_prototype(writer, build, start_prototype, 0, &start) != DEFINITION_READY)
        return false;
    record.start_slot = start.slot;
    record.stop_slot =
        define_prototype(writer, build, stop_prototype, 0, &stop) == DEFINITION_READY ? stop.slot : NO_SLOT;
    record.vm_build = build->session_index;
    return ring_write(&writer->ring, RECORD_ABORT, &record, sizeof record);
}
