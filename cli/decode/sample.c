#include "cli/decode/sample.h"

#include "cli/decode/aborts.h"
#include "cli/decode/stack.h"
#include "cli/decode/trace_details.h"
#include "cli/decode/zones.h"

static const struct decoded_stack *cached_stack(struct decoder_stream *stream, struct decoded_vm *vm,
                                                const struct sample_frame *frames, size_t count)
{
    uint64_t key = key_of_bytes(frames, count * sizeof *frames, stream->version + (vm ? vm->key : 0));
    struct decoded_stack *entry = &stream->decoder->stacks[key % DECODER_CACHED_STACKS];
    if (entry->key != key) {
        *entry = stack_decode(stream, vm, frames, count);
        entry->key = key;
    }
    return entry;
}

static uint32_t flags_of(const struct record_sample *record, const struct decoded_stack *stack)
{
    uint32_t flags = stack->leaves_trace ? CAPTURE_SAMPLE_TRACE_EXIT : 0;
    if (record->facts.flags & SAMPLE_IN_KERNEL)
        flags |= CAPTURE_SAMPLE_IN_KERNEL;
    if (record->facts.flags & SAMPLE_OFF_CPU)
        flags |= CAPTURE_SAMPLE_OFF_CPU;
    if (record->facts.flags & SAMPLE_DERIVED)
        flags |= CAPTURE_SAMPLE_DERIVED;
    return flags;
}

enum decode_result sample_decode(struct decoder_stream *stream, const void *payload, size_t size)
{
    const struct record_sample *record = payload;
    if (size < sizeof *record || record->state >= VM_STATE_COUNT || record->gc_phase >= GC_PHASE_COUNT)
        return DECODE_DAMAGED;
    size_t count = (size - sizeof *record) / sizeof *record->frames;
    if (count > STACK_MAX_FRAMES)
        return DECODE_DAMAGED;
    if (!stream->decoder->writer)
        return DECODE_DONE;

    struct decoded_vm *vm = vm_find(stream, record->vm, record->vm_build);
    const struct decoded_stack *stack = cached_stack(stream, vm, record->frames, count);
    if (stack->trace)
        trace_note_sample(stream, vm, stream->traces[stack->trace_slot]);
    stream->decoder->weight += record->facts.weight;
    if (stack->in_own_handler) {
        stream->decoder->own_handler_weight += record->facts.weight;
        stream->last_sample.written = (struct written_id){0};
        return DECODE_DONE;
    }
    if (vm && record->state != VM_STATE_TRACE)
        aborts_review_frames(stream, vm, record->frames, count);
    struct capture_sample sample = {0};
    sample.time = record->facts.time;
    sample.weight = record->facts.weight;
    sample.waits = record->facts.waits;
    sample.stack = stack->stack;
    sample.thread = stream->thread;
    sample.vm = vm ? vm_id(stream, vm) : 0;
    sample.state = stack->in_ffi_call && record->state == VM_STATE_TRACE ? VM_STATE_C : record->state;
    sample.gc_phase = record->gc_phase;
    sample.flags |= flags_of(record, stack);
    sample.trace = stack->trace;
    sample.trace_position = stack->trace_position;
    if (record->facts.zone)
        zones_label(stream, &sample);
    if (sample.weight) /* else the caller only wants the stack named */
        capture_write(stream->decoder->writer, &sample);
    stream->last_sample.sample = sample;
    stream->last_sample.global = record->vm;
    stream->last_sample.written = written_now(stream->decoder, 0);
    return DECODE_DONE;
}
