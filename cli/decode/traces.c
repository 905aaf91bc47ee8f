#include "cli/decode/traces.h"

#include "base/clock.h"
#include "cli/decode/locations.h"
#include "cli/decode/lua_frames.h"

void decoded_trace_free(struct decoded_trace *trace)
{
    if (!trace)
        return;
    trace_free(trace->trace);
    for (size_t i = 0; i < trace->functions.count; i++)
        lua_function_release(trace->functions.items[i].function);
    free(trace->functions.items);
    free(trace);
}

static void retain_functions(struct decoder_stream *stream, struct decoded_trace *trace,
                             const struct record_trace *record)
{
    const struct trace_function *functions = (const struct trace_function *)(record + 1);
    for (uint32_t i = 0; i < record->function_count; i++) {
        struct lua_function *function = function_in_slot(stream, functions[i].slot);
        if (function && functions[i].bytecode_count)
            *ARRAY_PUSH(trace->functions) =
                (struct traced_function){function->prototype, lua_function_retain(function)};
    }
}

/* Returns NULL for a root, and if the root's slot has since been reassigned. */
static struct decoded_trace *family_root(const struct decoder_stream *stream,
                                         const struct record_trace *record)
{
    struct decoded_trace *root =
        record->family && record->family_slot < TRACE_SLOTS ? stream->traces[record->family_slot] : NULL;
    const struct record_trace *header = root ? trace_header(root->trace) : NULL;
    return header && header->number == record->family && header->global == record->global && !header->family
               ? root
               : NULL;
}

static bool is_remarked(const struct decoded_vm *vm, uint64_t key, uint32_t mark)
{
    uint32_t known = key_table_get(&vm->trace_marks, key);
    return known && known != mark;
}

static uint64_t address_key(const struct record_trace *record)
{
    return key_of_pair(1, record->number);
}

/* LuaJIT also reuses the number of a collected trace. But its code stays, and new code goes below it in
 * the same area. */
static bool follows_collected_trace(const struct decoded_vm *vm, const struct record_trace *record)
{
    enum {
        CODE_AREA_SIZE = 64 * 1024
    };
    uint32_t earlier = key_table_get(&vm->trace_marks, address_key(record));
    return earlier && earlier - ((uint32_t)record->code_address | 1) - 1 < CODE_AREA_SIZE;
}

/* vm_decode() misses a flush only if the code has grown back to its old size by the next sample, so only if
 * there was little of it. */
static bool is_unseen_flush(const struct decoded_vm *vm, const struct record_trace *record)
{
    enum {
        LITTLE_CODE = 16 * 1024
    };
    return vm->usage.code_used < LITTLE_CODE && !follows_collected_trace(vm, record);
}

/* A generation ends when a trace number is reused, or a loop or function gets another root trace. That
 * catches the flushes that vm_decode has missed. */
static uint32_t generation_of(struct decoder_stream *stream, struct decoded_vm *vm, const struct trace *trace)
{
    const struct record_trace *record = trace_header(trace);
    const struct prototype *prototype = trace_start(trace).prototype;
    uint32_t mark =
        (uint32_t)KEY_OF_NUMBERS(record->number, record->code_address, record->code_size, record->start_pc) |
        1;
    bool is_root = !record->root && !record->parent;
    uint64_t start =
        is_root && prototype ? KEY_OF_NUMBERS(record->start_pc, prototype->identity) : record->number;
    if (is_remarked(vm, record->number, mark) || is_remarked(vm, start, mark))
        vm_end_generation(stream, vm, is_unseen_flush(vm, record), monotonic_now());
    *key_table_at(&vm->trace_marks, address_key(record)) = (uint32_t)record->code_address | 1;
    *key_table_at(&vm->trace_marks, record->number) = mark;
    *key_table_at(&vm->trace_marks, start) = mark;
    return vm->trace_generation;
}

enum decode_result trace_define(struct decoder_stream *stream, const void *payload, size_t size)
{
    const struct record_trace *record = payload;
    if (size < sizeof *record || record->slot >= TRACE_SLOTS)
        return DECODE_DAMAGED;
    decoded_trace_free(stream->traces[record->slot]);
    stream->traces[record->slot] = NULL;
    change_version(stream);

    struct decoded_vm *vm = vm_find(stream, record->global, record->vm_build);
    struct trace *parsed =
        vm ? trace_parse(&vm->build->description, payload, size, stream->prototypes) : NULL;
    if (!parsed)
        return DECODE_DAMAGED;
    struct decoded_trace *trace = stream->traces[record->slot] = allocate(1, sizeof *trace);
    trace->trace = parsed;
    trace->generation = generation_of(stream, vm, parsed);
    /* A flush may be noticed only after some of the traces that follow it. */
    const struct decoded_trace *root = family_root(stream, record);
    if (root)
        trace->generation = root->generation;
    retain_functions(stream, trace, record);
    return DECODE_DONE;
}

static capture_id frame_location(struct decoder_stream *stream, struct decoded_vm *vm,
                                 const struct decoded_trace *trace, struct trace_frame frame, uint32_t flags)
{
    for (size_t i = 0; frame.kind == FRAME_LUA && i < trace->functions.count; i++) {
        if (trace->functions.items[i].prototype == frame.prototype)
            return lua_location(stream, vm, trace->functions.items[i].function, frame.position, flags);
    }
    if (frame.kind == FRAME_BUILTIN)
        return builtin_location(stream->decoder, vm, frame.position, flags);
    return unknown_location(stream->decoder, frame.kind == FRAME_UNKNOWN ? frame.position : UNKNOWN_TRACE);
}

capture_id trace_place_stack(struct decoder_stream *stream, struct decoded_vm *vm,
                             const struct decoded_trace *trace, capture_id caller, struct trace_place place)
{
    uint32_t flags = CAPTURE_LOCATION_COMPILED;
    for (uint32_t i = place.count; i--; flags |= CAPTURE_LOCATION_INLINED)
        caller = capture_write_stack(stream->decoder->writer, caller,
                                     frame_location(stream, vm, trace, place.frames[i], flags));
    return caller;
}

static enum capture_trace_kind kind_of(const struct decoded_vm *vm, const struct record_trace *header)
{
    enum opcode opcode = instruction_decode(&vm->build->opcodes, header->start_instruction).opcode;
    if (header->root)
        return CAPTURE_TRACE_SIDE;
    if (opcode == OP_CALL || opcode == OP_CALLM || opcode == OP_ITERC)
        return CAPTURE_TRACE_STITCH;
    return opcode == OP_FORL || opcode == OP_ITERL || opcode == OP_ITERN || opcode == OP_LOOP
               ? CAPTURE_TRACE_LOOP
               : CAPTURE_TRACE_FUNCTION;
}

void trace_write(struct decoder_stream *stream, struct decoded_vm *vm, struct decoded_trace *trace,
                 bool with_code)
{
    static const char *const link_types[] = {"none",           "root",         "loop",
                                             "tail-recursion", "up-recursion", "down-recursion",
                                             "interpreter",    "return",       "stitch"};
    struct decoder *decoder = stream->decoder;
    const struct record_trace *header = trace_header(trace->trace);
    const struct decoded_trace *root = family_root(stream, header);
    struct capture_trace record = {
        .vm = vm_id(stream, vm),
        .generation = trace->generation,
        .number = header->number,
        .start = frame_location(stream, vm, trace, trace_start(trace->trace), 0),
        .code_address = header->code_address,
        .kind = kind_of(vm, header),
        .parent_number = header->parent,
        .parent_exit = header->exit == TRACE_NO_EXIT ? CAPTURE_POSITION_UNKNOWN : header->exit,
        .root_number = header->family ? header->family : header->root,
        .root_start = root && root->generation == trace->generation
                          ? frame_location(stream, vm, root, trace_start(root->trace), 0)
                          : 0,
        .link_type = header->link_type < COUNT_OF(link_types) ? link_types[header->link_type] : NULL,
        .link_number = header->link,
        .loop_offset = header->loop_offset,
        .code_size = header->code_size,
        .code = {trace_code(trace->trace), with_code ? header->code_count : 0},
        .exit_count = header->snapshot_count};
    trace->written = written_now(decoder, capture_write(decoder->writer, &record));
}

capture_id trace_id(struct decoder_stream *stream, struct decoded_vm *vm, struct decoded_trace *trace)
{
    if (!is_written(stream->decoder, trace->written))
        trace_write(stream, vm, trace, false);
    return trace->written.id;
}
