#include "inspect/encode/sample_writer.h"

#include "inspect/encode/frame_details.h"
#include "inspect/luajit/value.h"

void sample_writer_init(struct sample_writer *writer, struct ring ring, struct walker *walker)
{
    writer->ring = ring;
    writer->walker = walker;
    sample_writer_forget(writer);
}

/* Skips entries that are already clear, so that unused pages stay untouched. */
static void clear_slots(struct slot *slots, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        if (slots[i].address)
            slots[i] = (struct slot){0};
}

void sample_writer_forget(struct sample_writer *writer)
{
    if (writer->round) {
        clear_slots(writer->prototypes, PROTOTYPE_SLOTS);
        clear_slots(writer->traces, TRACE_SLOTS);
        writer->last_chunk = (struct checked_chunk){0};
        writer->penalties = (struct penalty_watch){0};
        writer->vm = (struct vm_watch){0};
        writer->has_sent_first_directory = false;
        writer->sent_directories = 0;
    }
    writer->round = writer->module_count = 0;
}

void sample_writer_begin_round(struct sample_writer *writer)
{
    if (++writer->round == 0)
        writer->round = 1;
    /* Module slots are reset only between samples, and early enough that a sample does not run out. */
    uint32_t generation =
        atomic_load_explicit(&writer->walker->target->module_generation, memory_order_acquire);
    if (generation != writer->module_generation || writer->module_count > MODULE_SLOTS * 3 / 4)
        writer->module_count = 0;
    writer->module_generation = generation;
}

/* What the frames of a sample have needed so far. */
struct details {
    uint32_t load_count;
    bool has_closure;
};

static enum definition_result encode(struct sample_writer *writer, const struct stack *stack, uint32_t index,
                                     struct details *details)
{
    const struct frame *frame = &stack->frames[index];
    const struct vm_build *build = &writer->walker->target->builds[stack->frame_builds[index]];
    struct sample_frame *out = &writer->frames[index];
    *out = (struct sample_frame){.kind = frame->kind, .flags = frame->flags, .position = frame->position};
    switch (frame->kind) {
    case FRAME_NATIVE:
        return define_module(writer, frame->address, out);
    case FRAME_C_FUNCTION:
        details->has_closure |= frame->position != 0;
        return define_module(writer, frame->address, out);
    case FRAME_LOAD:
        return define_load(writer, frame->address, &details->load_count, out);
    case FRAME_LUA: {
        const struct vm_layout *layout = build->layout;
        vm_address bytecode =
            read_ref(&writer->walker->reader, layout, member(frame->address, layout->function.bytecode));
        return define_prototype(writer, build, member(bytecode, -layout->prototype.size), frame->address,
                                out);
    }
    case FRAME_TRACE:
    case FRAME_TRACE_EXIT:
        return define_trace(writer, build, stack->global, frame->address, out);
    default:
        return DEFINITION_READY;
    }
}

/* Cuts the middle out of a stack that is too large for the ring. `detailed` includes the FRAME_CLOSUREs. */
static uint32_t fit_to_ring(struct sample_writer *writer, uint32_t count, uint32_t detailed)
{
    uint32_t room = (ring_largest_payload(&writer->ring) - (uint32_t)sizeof(struct record_sample)) /
                    (uint32_t)sizeof(struct sample_frame);
    if (count <= room)
        return detailed < room ? detailed : room;
    uint32_t roots = room / 4;
    writer->frames[room - roots - 1] =
        (struct sample_frame){.kind = FRAME_MARKER, .position = MARKER_TRUNCATED};
    memmove(writer->frames + room - roots, writer->frames + count - roots, roots * sizeof *writer->frames);
    return room;
}

/* The list is also prefetched for this sample, which helps the frames that are new. */
static void list_what_is_read(struct sample_writer *writer, const struct stack *stack)
{
    struct warm_list *list = &writer->warm;
    list->count = 0;
    uint64_t written = atomic_load_explicit(&writer->ring.cursors->written, memory_order_relaxed);
    for (uint64_t ahead = 0; ahead < 512; ahead += 64)
        warm_list_add(list, (uintptr_t)writer->ring.data + ring_offset(&writer->ring, written + ahead));
    if (stack->build) {
        const struct vm_layout *layout = stack->build->layout;
        const struct interpreter_map *map = stack->build->map;
        for (size_t offset = 0; offset < offsetof(struct vm_layout, handlers); offset += 64)
            warm_list_add(list, (uintptr_t)layout + offset);
        warm_list_add(list, (uintptr_t)map + offsetof(struct interpreter_map, saved_registers));
    }
    for (uint32_t i = 0; i < stack->count && list->count < WARM_LIST_SIZE; i++) {
        const struct frame *frame = &stack->frames[i];
        if (frame->kind != FRAME_LUA)
            continue;
        const struct vm_layout *layout = writer->walker->target->builds[stack->frame_builds[i]].layout;
        vm_address reference = member(frame->address, layout->function.bytecode);
        vm_address bytecode = read_ref(&writer->walker->reader, layout, reference);
        vm_address prototype = member(bytecode, -layout->prototype.size);
        warm_list_add(list, bytecode + frame->position * sizeof(uint32_t));
        warm_list_add(list, reference);
        warm_list_add(list, member(prototype, layout->prototype.bytecode_count));
        warm_list_add(list, member(prototype, layout->prototype.chunk_name));
        warm_list_add(list, bytecode + 32);
        warm_list_add(list, (uintptr_t)&writer->prototypes[slot_table_home(PROTOTYPE_SLOTS, prototype)]);
    }
    warm_list_prefetch(list);
}

bool sample_writer_write(struct sample_writer *writer, const struct stack *stack,
                         const struct sample_facts *facts)
{
    sample_writer_begin_round(writer);
    list_what_is_read(writer, stack);
    watch_vm(writer, stack, facts->time);
    watch_penalties(writer, stack, facts->time);
    struct details details = {0};
    for (uint32_t i = 0; i < stack->count; i++) {
        enum definition_result result = encode(writer, stack, i, &details);
        if (result == DEFINITION_RING_FULL)
            return false;
        if (result == DEFINITION_FAILED)
            writer->frames[i] = (struct sample_frame){.kind = FRAME_UNKNOWN, .position = UNKNOWN_DEFINITION};
    }
    uint32_t detailed = details.has_closure ? append_closures(writer, stack) : stack->count;
    uint32_t frames_size = fit_to_ring(writer, stack->count, detailed) * (uint32_t)sizeof *writer->frames;
    struct record_sample *record = ring_reserve(&writer->ring, (uint32_t)sizeof *record + frames_size);
    if (!record)
        return false;
    *record = (struct record_sample){.facts = *facts,
                                     .vm = stack->global,
                                     .vm_build = stack->build ? stack->build->session_index : 0,
                                     .state = (uint8_t)stack->state,
                                     .gc_phase = (uint8_t)stack->gc_phase};
    memcpy(record->frames, writer->frames, frames_size);
    ring_commit(&writer->ring, RECORD_SAMPLE, (uint32_t)sizeof *record + frames_size);
    return true;
}
