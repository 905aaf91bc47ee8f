/* Sends a trace to the recorder the first time that a sample needs it. */
#include "inspect/encode/sample_writer.h"
#include "inspect/luajit/object.h"
#include "inspect/luajit/trace_source.h"
#include "inspect/walk/jit_frames.h"

static uint16_t read_number(const struct trace_source *source, int32_t offset)
{
    return offset == LAYOUT_ABSENT ? 0 : read_u16(source->reader, member(source->address, offset));
}

static uint32_t read_word(const struct trace_source *source, int32_t offset)
{
    return offset == LAYOUT_ABSENT ? 0 : read_u32(source->reader, member(source->address, offset));
}

/* The first IR instruction holds the parent and its exit. A stitched trace has no parent, and its exit field
 * holds the trace that it continues. */
static void read_parent(const struct trace_source *source, struct record_trace *record)
{
    struct ir_instruction base = {0};
    if (source->ir)
        reader_copy(source->reader, source->ir + IR_BASE_REF * sizeof base, &base, sizeof base);
    record->parent = base.left ? base.left : base.right;
    record->exit = base.left ? base.right : TRACE_NO_EXIT;
}

static struct record_trace read_header(const struct trace_source *source)
{
    const struct vm_layout *layout = source->layout;
    struct record_trace record = {
        .code_address = read_u64(source->reader, member(source->address, layout->trace.code)),
        .start_pc = read_ref(source->reader, layout, member(source->address, layout->trace.start_pc)),
        .start_instruction = read_word(source, layout->trace.start_instruction),
        .code_size = read_word(source, layout->trace.code_size),
        .loop_offset = read_word(source, layout->trace.loop_offset),
        .number = read_number(source, layout->trace.number),
        .root = read_number(source, layout->trace.root),
        .link = read_number(source, layout->trace.link),
        .link_type = (uint8_t)read_number(source, layout->trace.link_type)};
    read_parent(source, &record);
    return record;
}

static uint32_t upvalue_count(const struct trace_source *source, const struct trace_functions *functions,
                              uint32_t index)
{
    if (!functions->closures[index] || !functions->entries[index].bytecode_count)
        return 0;
    return read_u8(source->reader,
                   member(functions->closures[index], source->layout->function.upvalue_count));
}

/* Sets the counts for `form`, and returns the size of the record. */
static uint64_t choose_form(const struct trace_source *source, const struct trace_functions *functions,
                            enum trace_form form, struct record_trace *record)
{
    bool whole = form == TRACE_FORM_WHOLE;
    bool snapshots = form != TRACE_FORM_START && source->ir;
    uint32_t upvalues = 0;
    for (uint32_t i = 0; whole && i < functions->count; i++)
        upvalues += upvalue_count(source, functions, i);
    record->form = (uint8_t)form;
    record->function_count = snapshots ? functions->count : 1;
    record->upvalue_count = upvalues < TRACE_MAX_UPVALUES ? upvalues : TRACE_MAX_UPVALUES;
    record->string_count = whole ? trace_source_strings(source, NULL, 0) : 0;
    record->constant_count = snapshots ? IR_BASE_REF - source->first_ref : 0;
    record->instruction_count = snapshots && whole ? source->end_ref - IR_BASE_REF : 0;
    record->snapshot_count = snapshots ? source->snapshot_count : 0;
    record->map_count = snapshots ? source->map_count : 0;
    record->code_count = whole ? record->code_size : 0;
    return trace_record_size(record);
}

static void copy_upvalues(const struct trace_source *source, const struct trace_functions *functions,
                          struct trace_upvalue *out, uint32_t room)
{
    const struct vm_layout *layout = source->layout;
    for (uint32_t function = 0; function < functions->count; function++) {
        uint32_t count = upvalue_count(source, functions, function);
        for (uint32_t index = 0; index < count && room; index++, room--) {
            vm_address upvalue =
                function_upvalue(source->reader, layout, functions->closures[function], index);
            *out++ = (struct trace_upvalue){upvalue, upvalue_value(source->reader, layout, upvalue), function,
                                            index};
        }
    }
}

/* Copies to *cursor and advances it. */
static bool append(struct reader *reader, uint8_t **cursor, vm_address address, size_t size)
{
    *cursor += size;
    return !size || reader_copy(reader, address, *cursor - size, size);
}

static bool fill_record(const struct trace_source *source, const struct trace_functions *functions,
                        const struct record_trace *record, uint8_t *cursor)
{
    memcpy(cursor, record, sizeof *record);
    cursor += sizeof *record;
    memcpy(cursor, functions->entries, record->function_count * sizeof *functions->entries);
    cursor += record->function_count * sizeof *functions->entries;
    copy_upvalues(source, functions, (void *)cursor, record->upvalue_count);
    cursor += record->upvalue_count * sizeof(struct trace_upvalue);
    trace_source_strings(source, (void *)cursor, record->string_count);
    cursor += record->string_count * sizeof(struct trace_string);
    if (!append(source->reader, &cursor, source->ir + source->first_ref * sizeof(struct ir_instruction),
                (record->constant_count + record->instruction_count) * sizeof(struct ir_instruction)))
        return false;
    for (uint32_t i = 0; i < record->snapshot_count; i++, cursor += sizeof(struct trace_snapshot)) {
        struct trace_snapshot snapshot = trace_source_snapshot(source, i);
        memcpy(cursor, &snapshot, sizeof snapshot);
    }
    return append(source->reader, &cursor, source->map, record->map_count * sizeof(uint32_t)) &&
           append(source->reader, &cursor, record->code_address, record->code_count);
}

static enum definition_result define_functions(struct sample_writer *writer, const struct vm_build *build,
                                               struct trace_functions *functions, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        struct trace_function *entry = &functions->entries[i];
        if (!entry->bytecode_count)
            continue;
        struct sample_frame frame = {.kind = FRAME_LUA, .position = POSITION_UNKNOWN};
        vm_address prototype = member(entry->bytecode, -build->layout->prototype.size);
        enum definition_result result =
            define_prototype(writer, build, prototype, functions->closures[i], &frame);
        if (result == DEFINITION_RING_FULL)
            return result;
        entry->slot = result == DEFINITION_READY ? frame.slot : NO_SLOT;
    }
    return DEFINITION_READY;
}

static enum definition_result send_trace(struct sample_writer *writer, const struct vm_build *build,
                                         const struct trace_source *source, struct record_trace *record)
{
    struct trace_functions functions;
    trace_source_functions(source, &functions);
    enum trace_form form = TRACE_FORM_WHOLE;
    uint64_t size = choose_form(source, &functions, form, record);
    while (size > ring_largest_payload(&writer->ring) && form != TRACE_FORM_START)
        size = choose_form(source, &functions, ++form, record);
    if (!functions.count || size > ring_largest_payload(&writer->ring))
        return DEFINITION_FAILED;

    if (define_functions(writer, build, &functions, record->function_count) != DEFINITION_READY)
        return DEFINITION_RING_FULL;
    uint8_t *room = ring_reserve(&writer->ring, (uint32_t)size);
    if (!room)
        return DEFINITION_RING_FULL;
    if (!fill_record(source, &functions, record, room))
        return DEFINITION_FAILED;
    ring_commit(&writer->ring, RECORD_TRACE, (uint32_t)size);
    return DEFINITION_READY;
}

struct family {
    uint16_t number, slot;
};

/* A trace, and the slot that it has or will have. */
struct slotted_trace {
    struct trace_source source;
    uint32_t content;
    uint16_t index;
    bool is_defined;
};

static bool find_slot(struct sample_writer *writer, const struct vm_build *build, vm_address address,
                      struct slotted_trace *trace)
{
    trace->index = slot_table_find(writer->traces, TRACE_SLOTS, address, writer->round);
    if (trace->index == NO_SLOT ||
        !trace_source_open(&trace->source, &writer->walker->reader, build->layout, address))
        return false;
    const struct slot *slot = &writer->traces[trace->index];
    trace->content = trace_source_content(&trace->source);
    trace->is_defined = slot->address == address && slot->content == trace->content;
    return true;
}

static enum definition_result fill_slot(struct sample_writer *writer, const struct vm_build *build,
                                        vm_address global, const struct slotted_trace *trace,
                                        struct family family)
{
    if (!trace->is_defined) {
        struct record_trace record = read_header(&trace->source);
        record.global = global;
        record.slot = trace->index;
        record.vm_build = build->session_index;
        record.family = family.number;
        record.family_slot = family.slot;
        enum definition_result result = send_trace(writer, build, &trace->source, &record);
        if (result != DEFINITION_READY)
            return result;
    }
    writer->traces[trace->index] =
        (struct slot){.address = trace->source.address, .content = trace->content, .round = writer->round};
    return DEFINITION_READY;
}

/* LuaJIT treats a stitched trace as a root, but we follow stitches too. Returns 0 for a true root. */
static vm_address find_family_root(struct trace_source source, vm_address global)
{
    const int most_steps = 64;
    const struct activation vm = {.layout = source.layout, .global = global};
    vm_address root = 0;
    for (int step = 0; step < most_steps; step++) {
        struct record_trace header = read_header(&source);
        vm_address above = trace_numbered(source.reader, &vm, header.root ? header.root : header.parent);
        if (!above || !trace_source_open(&source, source.reader, source.layout, above))
            break;
        root = above;
    }
    return root;
}

enum definition_result define_trace(struct sample_writer *writer, const struct vm_build *build,
                                    vm_address global, vm_address address, struct sample_frame *frame)
{
    struct slotted_trace trace, root;
    struct family family = {0};
    if (!find_slot(writer, build, address, &trace))
        return DEFINITION_FAILED;
    vm_address root_address = trace.is_defined ? 0 : find_family_root(trace.source, global);
    if (root_address && find_slot(writer, build, root_address, &root) &&
        fill_slot(writer, build, global, &root, family) == DEFINITION_READY) {
        family.number = read_number(&root.source, build->layout->trace.number);
        family.slot = root.index;
        /* The root may have taken the free slot. */
        if (!find_slot(writer, build, address, &trace))
            return DEFINITION_FAILED;
    }
    frame->slot = trace.index;
    return fill_slot(writer, build, global, &trace, family);
}
