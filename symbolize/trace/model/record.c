/* Parses a RECORD_TRACE. */
#include <stdlib.h>
#include <string.h>

#include "contract/record_types.h"
#include "symbolize/trace/model/model.h"

static bool counts_are_sound(const struct record_trace *record, size_t size)
{
    return trace_record_size(record) == size && record->function_count &&
           record->function_count <= TRACE_MAX_FUNCTIONS && record->upvalue_count <= TRACE_MAX_UPVALUES &&
           record->constant_count < IR_BASE_REF - 16 && record->instruction_count < IR_BASE_REF &&
           record->string_count <= record->constant_count && record->snapshot_count < TRACE_NO_EXIT &&
           record->code_count <= UINT16_MAX * 16 &&
           (!record->code_count || record->code_count == record->code_size);
}

static const void *take(const uint8_t **cursor, size_t count, size_t size)
{
    *cursor += count * size;
    return *cursor - count * size;
}

static void parse_functions(struct trace *trace, const struct trace_function *entries,
                            struct prototype *const *prototypes)
{
    trace->function_count = trace->record->function_count;
    trace->functions = allocate(trace->record->function_count, sizeof *trace->functions);
    for (uint32_t i = 0; i < trace->function_count; i++) {
        const struct trace_function *entry = &entries[i];
        struct function *function = &trace->functions[i];
        *function = (struct function){.bytecode = entry->bytecode,
                                      .bytecode_count = entry->bytecode_count,
                                      .constant = entry->constant};
        if (!entry->bytecode_count)
            function->builtin_id = entry->slot % VM_MAX_BUILTINS;
        else if (entry->slot < PROTOTYPE_SLOTS && prototypes[entry->slot] &&
                 prototypes[entry->slot]->shape.bytecode_count == entry->bytecode_count)
            function->prototype = prototype_retain(prototypes[entry->slot]);
    }
}

/* Builtins with upvalues, such as coroutine.wrap's, are not constants: a guard checks their id. */
static void add_guarded_builtins(struct trace *trace)
{
    for (uint32_t ref = IR_BASE_REF; ref < trace->ir.end && trace->function_count < 2 * TRACE_MAX_FUNCTIONS;
         ref++) {
        const struct ir_entry *guard = ir_at(&trace->ir, ref), *field = ir_at(&trace->ir, guard->left);
        const struct ir_entry *id = ir_at(&trace->ir, guard->right);
        if (guard->opcode != IR_EQ || id->opcode != IR_KINT || id->value <= C_FUNCTION_ID ||
            id->value >= VM_MAX_BUILTINS || field->opcode != IR_FLOAD ||
            ir_at(&trace->ir, field->left)->type != IR_TYPE_FUNCTION)
            continue;
        trace->functions = reallocate(trace->functions, trace->function_count + 1, sizeof *trace->functions);
        trace->functions[trace->function_count++] =
            (struct function){.builtin_id = (uint16_t)id->value, .constant = field->left};
    }
}

/* Where several entries claim the same thing, the first gets it. */
static void index_functions(struct trace *trace)
{
    for (uint32_t i = trace->function_count; i-- > 0;) {
        uint32_t ref = trace->functions[i].constant;
        if (ref >= trace->ir.first && ref < trace->ir.end)
            trace->ir.entries[ref - trace->ir.first].function = (uint16_t)(i + 1);
    }
    for (uint32_t i = trace->record->upvalue_count; i-- > 0;)
        if (trace->upvalues[i].function < trace->function_count)
            trace->functions[trace->upvalues[i].function].first_upvalue = (uint16_t)i;
}

static bool parse_snapshots(struct trace *trace, const struct trace_snapshot *raw)
{
    const struct record_trace *record = trace->record;
    trace->snapshots = allocate(record->snapshot_count + 1, sizeof *trace->snapshots);
    for (uint32_t i = 0; i < record->snapshot_count; i++) {
        if ((uint64_t)raw[i].map_offset + raw[i].entry_count + frame_overhead(trace) > record->map_count ||
            raw[i].ref <= IR_BASE_REF || (i && raw[i].ref < raw[i - 1].ref) ||
            (record->instruction_count && raw[i].ref > trace->ir.end))
            return false;
        trace->snapshots[i] = (struct snapshot){.raw = raw[i], .entries = trace->map + raw[i].map_offset};
    }
    return true;
}

struct trace *trace_parse(const struct vm_description *vm, const void *payload, size_t size,
                          struct prototype *const *prototypes)
{
    struct record_trace header;
    if (size < sizeof header)
        return NULL;
    memcpy(&header, payload, sizeof header);
    if (!counts_are_sound(&header, size))
        return NULL;

    struct trace *trace = allocate(1, sizeof *trace);
    trace->vm = vm;
    trace->record = copy_bytes(payload, size);
    const uint8_t *cursor = (const uint8_t *)(trace->record + 1);
    parse_functions(trace, take(&cursor, header.function_count, sizeof(struct trace_function)), prototypes);
    trace->upvalues = take(&cursor, header.upvalue_count, sizeof *trace->upvalues);
    trace->strings = take(&cursor, header.string_count, sizeof *trace->strings);
    const struct ir_instruction *ir =
        take(&cursor, header.constant_count + header.instruction_count, sizeof *ir);
    ir_init(&trace->ir, vm, ir, header.constant_count, header.instruction_count);
    add_guarded_builtins(trace);
    index_functions(trace);
    const struct trace_snapshot *snapshots = take(&cursor, header.snapshot_count, sizeof *snapshots);
    trace->map = take(&cursor, header.map_count, sizeof *trace->map);
    trace->code = cursor;
    if (parse_snapshots(trace, snapshots))
        return trace;
    trace_free(trace);
    return NULL;
}

static void places_free(struct trace *trace)
{
    struct cached_place *place = trace->places;
    HASH_CLEAR(hh, trace->places);
    while (place) {
        struct cached_place *next = place->hh.next;
        free(place);
        place = next;
    }
}

static void code_piece_deinit(struct code_piece *piece)
{
    free(piece->instructions);
    free(piece->origins);
    *piece = (struct code_piece){0};
}

void trace_free(struct trace *trace)
{
    if (!trace)
        return;
    for (uint32_t i = 0; i < trace->function_count; i++)
        prototype_release(trace->functions[i].prototype);
    places_free(trace);
    ir_deinit(&trace->ir);
    code_piece_deinit(&trace->whole_code);
    for (uint32_t i = 0; i < trace->record->snapshot_count; i++)
        code_piece_deinit(&trace->snapshots[i].code);
    free(trace->loop_origins);
    free(trace->ir_points);
    free(trace->invocations.items);
    free(trace->snapshots);
    free(trace->functions);
    free(trace->record);
    free(trace);
}

const struct record_trace *trace_header(const struct trace *trace)
{
    return trace->record;
}

const uint8_t *trace_code(const struct trace *trace)
{
    return trace->code;
}

struct trace_frame frame_of(const struct function *function, uint32_t position)
{
    if (function->builtin_id)
        return (struct trace_frame){.kind = FRAME_BUILTIN, .position = function->builtin_id};
    if (!function->prototype)
        return (struct trace_frame){.kind = FRAME_UNKNOWN, .position = UNKNOWN_DEFINITION};
    return (struct trace_frame){FRAME_LUA, position < function->bytecode_count ? position : POSITION_UNKNOWN,
                                function->prototype};
}

struct trace_frame trace_start(const struct trace *trace)
{
    const struct function *function = &trace->functions[0];
    uint64_t position = (trace->record->start_pc - function->bytecode) / sizeof(uint32_t);
    return frame_of(function, position < POSITION_UNKNOWN ? (uint32_t)position : POSITION_UNKNOWN);
}

uint16_t function_at_pc(const struct trace *trace, vm_address pc)
{
    for (uint32_t i = 0; i < trace->function_count; i++)
        if ((pc - trace->functions[i].bytecode) / sizeof(uint32_t) < trace->functions[i].bytecode_count)
            return (uint16_t)i;
    return NO_FUNCTION;
}
