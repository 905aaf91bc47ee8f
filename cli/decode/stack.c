#include "cli/decode/stack.h"

#include "cli/decode/loads.h"
#include "cli/decode/locations.h"
#include "cli/decode/lua_frames.h"
#include "cli/decode/native_frames.h"
#include "cli/decode/traces.h"
#include "contract/record_abort.h"

/* Who called the current native frames. */
enum native_caller {
    CALLER_HOST, /* or a C function */
    CALLER_VM,   /* on behalf of a Lua function or a builtin */
    CALLER_FFI
};

struct builder {
    struct decoder_stream *stream;
    struct decoded_vm *vm;
    struct decoded_stack result;
    enum native_caller caller;
    bool after_builtin;
};

static void push(struct builder *builder, capture_id location)
{
    builder->result.stack =
        capture_write_stack(builder->stream->decoder->writer, builder->result.stack, location);
}

static bool is_called_by_vm(enum frame_kind kind)
{
    return kind == FRAME_LUA || kind == FRAME_BUILTIN || kind == FRAME_C_FUNCTION || kind == FRAME_TRACE ||
           kind == FRAME_TRACE_EXIT;
}

/* LuaJIT's own frames on the way from one Lua function to another are only the cost of the call. */
static void push_native(struct builder *builder, struct sample_frame frame, bool leads_to_lua)
{
    struct cached_location location = native_location(builder->stream, frame);
    if (builder->caller == CALLER_VM && !(location.traits & NATIVE_IN_VM_MODULE))
        builder->caller = CALLER_FFI;
    bool is_glue = builder->caller == CALLER_VM ||
                   (builder->caller == CALLER_FFI && location.traits & NATIVE_VM_INTERNAL);
    if (!(is_glue && leads_to_lua) && !(builder->after_builtin && location.traits & NATIVE_MAY_BE_BUILTIN))
        push(builder, location.id);
}

static bool is_stitched(const struct prototype *prototype, struct sample_frame frame)
{
    if (!(frame.flags & FRAME_AWAITS_CONTINUATION) || !prototype->code ||
        frame.position >= prototype->shape.bytecode_count)
        return false;
    enum opcode opcode = prototype->code[frame.position].opcode;
    return opcode == OP_CALL || opcode == OP_CALLM || opcode == OP_ITERC || opcode == OP_ITERN;
}

static void push_lua(struct builder *builder, struct sample_frame frame)
{
    struct lua_function *function = function_in_slot(builder->stream, frame.slot);
    /* The handler passes events on to the program's own, which is the program's cost again. */
    builder->result.in_own_handler =
        function && !strcmp(function->prototype->chunk_name, EVENT_HANDLER_CHUNK);
    if (builder->result.in_own_handler)
        return;
    if (!function)
        push(builder, unknown_location(builder->stream->decoder, UNKNOWN_DEFINITION));
    else if (frame.flags & FRAME_POSITION_IS_LINE)
        push(builder, lua_location_at_line(builder->stream, builder->vm, function, frame.position));
    else
        push(builder, lua_location(builder->stream, builder->vm, function, frame.position,
                                   is_stitched(function->prototype, frame) ? CAPTURE_LOCATION_STITCHED : 0));
}

static void push_trace(struct builder *builder, struct sample_frame frame, bool is_leaf)
{
    struct decoded_trace *trace = frame.slot < TRACE_SLOTS ? builder->stream->traces[frame.slot] : NULL;
    if (!trace || !builder->vm) {
        push(builder, unknown_location(builder->stream->decoder, UNKNOWN_DEFINITION));
        return;
    }
    struct decoded_stack *result = &builder->result;
    result->leaves_trace = frame.kind == FRAME_TRACE_EXIT;
    result->trace = trace_id(builder->stream, builder->vm, trace);
    result->trace_position = frame.position;
    result->trace_slot = frame.slot;
    struct trace_place place = result->leaves_trace ? trace_place_of_exit(trace->trace, frame.position)
                                                    : trace_place_at(trace->trace, frame.position);
    result->stack = trace_place_stack(builder->stream, builder->vm, trace, result->stack, place);
    result->in_ffi_call = place.is_ffi_call && !is_leaf;
    if (result->in_ffi_call)
        builder->caller = CALLER_FFI;
}

static void push_marker(struct builder *builder, uint32_t marker)
{
    struct decoder *decoder = builder->stream->decoder;
    push(builder, marker < MARKER_COUNT
                      ? named_location(decoder, CAPTURE_FUNCTION_MARKER, frame_marker_name(marker), 0)
                      : unknown_location(decoder, UNKNOWN_DEFINITION));
}

static bool has_trait(struct decoder_stream *stream, struct sample_frame frame, enum native_trait trait)
{
    return frame.kind == FRAME_NATIVE && native_location(stream, frame).traits & trait;
}

/* Of the frames under a C function (its own is the last), returns how many are VM work. The compiler may have
 * optimised away the frame of the Lua API call. */
static size_t count_of_vm_work(struct decoder_stream *stream, const struct sample_frame *frames, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (has_trait(stream, frames[i], NATIVE_LUA_API))
            return i;
    size_t inner = count - 1;
    while (inner && !has_trait(stream, frames[inner - 1], NATIVE_VM_INTERNAL))
        inner--;
    return inner;
}

static size_t innermost_load(const struct sample_frame *frames, size_t count)
{
    size_t index = 0;
    while (index < count && frames[index].kind != FRAME_LOAD)
        index++;
    return index;
}

/* The walker puts the marker of VM work right under the innermost Lua frame. But the work belongs to the
 * chunk that is being loaded, if any; and under a C function it begins only where that has called the VM.
 * Returns the frames, in `copy` if they had to change. */
static const struct sample_frame *with_marker_in_place(struct decoder_stream *stream,
                                                       const struct sample_frame *frames, size_t count,
                                                       size_t innermost_lua, struct sample_frame *copy)
{
    size_t marker = innermost_lua - 1;
    if (innermost_lua < 2 || innermost_lua == count || frames[marker].kind != FRAME_MARKER ||
        frames[marker].position == MARKER_TRUNCATED)
        return frames;
    size_t place = innermost_load(frames, marker);
    if (place == marker && frames[innermost_lua].kind != FRAME_C_FUNCTION)
        return frames;
    if (place == marker)
        place = count_of_vm_work(stream, frames, marker);
    memcpy(copy, frames, count * sizeof *frames);
    memcpy(copy + place + 1, frames + place, (marker - place) * sizeof *frames);
    copy[place] = frames[marker];
    return copy;
}

/* 0 for a C function that has no upvalues. */
static uint32_t closure_of(size_t index, const struct sample_frame *closures, const struct sample_frame *end)
{
    while (closures < end && closures->slot != index)
        closures++;
    return closures < end ? closures->position : 0;
}

/* Most of a stack is the same as in the previous sample. Returns how many of the outermost frames
 * match, up to a Lua frame, and restores the builder's state after that frame. The rest of `frames`
 * replace the remembered ones. */
static size_t resume(struct builder *builder, const struct sample_frame *frames, size_t count,
                     const struct sample_frame *closures, const struct sample_frame *end_of_closures)
{
    struct last_stack *last = &builder->stream->decoder->last_stack;
    uint64_t key = KEY_OF_NUMBERS(builder->stream->version, builder->vm ? builder->vm->key : 0,
                                  builder->stream->decoder->capture);
    size_t same = key == last->key ? last->count : 0, resumed = 0;
    last->key = key;
    last->count = count < COUNT_OF(last->frames) ? count : COUNT_OF(last->frames);
    for (size_t depth = 0; depth < last->count; depth++) {
        struct remembered_frame *known = &last->frames[depth];
        struct sample_frame frame = frames[count - 1 - depth];
        uint32_t closure =
            frame.kind == FRAME_C_FUNCTION ? closure_of(count - 1 - depth, closures, end_of_closures) : 0;
        if (memcmp(&known->frame, &frame, sizeof frame) != 0 || known->closure != closure ||
            frame.kind == FRAME_LOAD)
            same = same < depth ? same : depth;
        if (depth < same && frame.kind == FRAME_LUA)
            resumed = depth + 1;
        known->frame = frame;
        known->closure = closure;
    }
    if (resumed) {
        builder->result = last->frames[resumed - 1].result;
        builder->caller = CALLER_VM;
    }
    return resumed;
}

struct decoded_stack stack_decode(struct decoder_stream *stream, struct decoded_vm *vm,
                                  const struct sample_frame *frames, size_t count)
{
    struct builder builder = {.stream = stream, .vm = vm};
    const struct sample_frame *end_of_closures = frames + count;
    while (count && frames[count - 1].kind == FRAME_CLOSURE)
        count--;
    const struct sample_frame *closures = frames + count;
    size_t innermost_lua = 0;
    while (innermost_lua < count && !is_called_by_vm(frames[innermost_lua].kind))
        innermost_lua++;
    struct sample_frame copy[STACK_MAX_FRAMES];
    frames = with_marker_in_place(stream, frames, count, innermost_lua, copy);
    struct last_stack *last = &stream->decoder->last_stack;
    for (size_t i = count - resume(&builder, frames, count, closures, end_of_closures); i--;) {
        struct sample_frame frame = frames[i];
        bool merged = false;
        if (is_called_by_vm(frame.kind)) {
            builder.caller = frame.kind == FRAME_C_FUNCTION ? CALLER_HOST : CALLER_VM;
            builder.result.in_ffi_call = false;
        }
        switch (frame.kind) {
        case FRAME_NATIVE:
            push_native(&builder, frame, innermost_lua < i);
            break;
        case FRAME_LUA:
            push_lua(&builder, frame);
            if (count - 1 - i < last->count)
                last->frames[count - 1 - i].result = builder.result;
            break;
        case FRAME_BUILTIN:
            push(&builder, builtin_location(stream->decoder, vm, frame.position, 0));
            if (strstr(builtin_name(vm, frame.position), "__call"))
                builder.caller = CALLER_FFI;
            break;
        case FRAME_C_FUNCTION:
            push(&builder, c_function_location(stream, vm, frame, closure_of(i, closures, end_of_closures),
                                               i ? &frames[i - 1] : NULL, &merged));
            i -= merged;
            break;
        case FRAME_TRACE:
        case FRAME_TRACE_EXIT:
            push_trace(&builder, frame, i == 0);
            break;
        case FRAME_LOAD:
            push(&builder, load_location(stream, frame));
            break;
        case FRAME_MARKER:
            push_marker(&builder, frame.position);
            break;
        default:
            push(&builder,
                 unknown_location(stream->decoder,
                                  frame.kind == FRAME_UNKNOWN ? frame.position : UNKNOWN_DEFINITION));
        }
        builder.after_builtin = frame.kind == FRAME_BUILTIN;
    }
    return builder.result;
}
