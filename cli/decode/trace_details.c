#include "cli/decode/trace_details.h"

#include <inttypes.h>

#include "cli/capture/format.h"

/* The Lua code behind each stretch of it. */
static void write_trace_ranges(struct decoder_stream *stream, struct decoded_vm *vm,
                               const struct decoded_trace *trace)
{
    size_t count = 0;
    const struct trace_instruction *instructions = trace_instructions(trace->trace, &count);
    struct capture_trace_range range = {.trace = trace->written.id};
    for (size_t i = 0; i < count; i++) {
        capture_id stack =
            trace_place_stack(stream, vm, trace, 0, trace_place_at(trace->trace, instructions[i].offset));
        if (stack == range.stack)
            continue;
        range.offset = instructions[i].offset;
        range.stack = stack;
        capture_write(stream->decoder->writer, &range);
    }
}

static char *callee_name(const struct decoder_stream *stream, uint64_t address)
{
    for (const struct decoded_module *module = stream->modules; module < stream->modules + MODULE_SLOTS;
         module++) {
        if (!module->native || address < module->start || address >= module->end)
            continue;
        struct native_function function = native_module_function(module->native, address - module->bias);
        if (function.start == address - module->bias)
            return copy_text(function.name);
        /* The interpreter's helper routines share its unwind entry. */
        return format_text("%s+0x%" PRIx64, native_module_name(module->native), address - module->bias);
    }
    return NULL;
}

static char *target_name(const struct decoder_stream *stream, const struct record_trace *header,
                         const struct trace_instruction *instruction)
{
    switch (instruction->branch) {
    case TRACE_BRANCH_EXIT:
        return instruction->exit == POSITION_UNKNOWN ? copy_text("exit")
                                                     : format_text("exit %u", instruction->exit);
    case TRACE_BRANCH_LINK:
        return header->link ? format_text("trace #%u", header->link) : copy_text("interpreter");
    case TRACE_BRANCH_CALL:
        return callee_name(stream, instruction->target);
    default:
        return NULL;
    }
}

/* Returns false if a call goes to a module that no sample has defined yet. */
static bool write_trace_targets(struct decoder_stream *stream, const struct decoded_trace *trace)
{
    size_t count = 0;
    const struct trace_instruction *instructions = trace_instructions(trace->trace, &count);
    bool all_named = true;
    for (const struct trace_instruction *instruction = instructions; count--; instruction++) {
        if (!instruction->target)
            continue;
        char *name = target_name(stream, trace_header(trace->trace), instruction);
        struct capture_trace_target target = {trace->written.id, instruction->offset, name};
        if (name)
            capture_write(stream->decoder->writer, &target);
        else if (instruction->branch == TRACE_BRANCH_CALL)
            all_named = false;
        free(name);
    }
    return all_named;
}

static bool deserves_code(struct decoder *decoder, const struct decoded_trace *trace)
{
    uint32_t size = trace_header(trace->trace)->code_count;
    if (trace->samples >= CAPTURE_HOT_TRACE_SAMPLES)
        return true;
    if (size > CAPTURE_COLD_CODE_SIZE - decoder->cold_code_size)
        return false;
    decoder->cold_code_size += size;
    return true;
}

void trace_note_sample(struct decoder_stream *stream, struct decoded_vm *vm, struct decoded_trace *trace)
{
    struct decoder *decoder = stream->decoder;
    trace->samples++;
    if (!is_written(decoder, trace->written_code)) {
        if (!deserves_code(decoder, trace))
            return;
        trace_write(stream, vm, trace, true);
        write_trace_ranges(stream, vm, trace);
        trace->written_code = trace->written;
        trace->targets_due = 0;
    }
    if (stream->module_definitions >= trace->targets_due)
        trace->targets_due = write_trace_targets(stream, trace) ? UINT64_MAX : stream->module_definitions + 1;
}
