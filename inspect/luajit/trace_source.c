#include "inspect/luajit/trace_source.h"

#include "base/hash.h"
#include "contract/arch/registers.h"
#include "contract/record_types.h"

enum {
    MAX_REF = 0xffff,
    MAX_MAP_COUNT = 1 << 20,
    MAX_HEADER_DISTANCE = 1 << 17,
    FRAME_TYPE_MASK = 3
};

static vm_address field_ref(const struct trace_source *source, vm_address object, int32_t offset)
{
    return read_ref(source->reader, source->layout, member(object, offset));
}

static bool is_prototype(const struct trace_source *source, vm_address address)
{
    return read_u8(source->reader, member(address, source->layout->object.type)) == OBJECT_PROTOTYPE;
}

bool trace_source_open(struct trace_source *source, struct reader *reader, const struct vm_layout *layout,
                       vm_address address)
{
    *source = (struct trace_source){.reader = reader, .layout = layout, .address = address};
    source->start_prototype = field_ref(source, address, layout->trace.start_prototype);
    if (!(layout->features & VM_FEATURE_SNAPSHOTS))
        return source->start_prototype != 0;
    source->ir = read_u64(reader, member(address, layout->trace.ir));
    source->first_ref = read_u32(reader, member(address, layout->trace.ir_start));
    source->end_ref = read_u32(reader, member(address, layout->trace.ir_end));
    source->snapshots = read_u64(reader, member(address, layout->trace.snapshots));
    source->snapshot_count = read_u16(reader, member(address, layout->trace.snapshot_count));
    source->map = read_u64(reader, member(address, layout->trace.snapshot_map));
    source->map_count =
        read_map_index(source->reader, source->layout, member(address, layout->trace.snapshot_map_count));
    return source->start_prototype && source->first_ref && source->first_ref <= IR_NIL_REF &&
           source->end_ref > IR_BASE_REF && source->end_ref <= MAX_REF && source->map_count <= MAX_MAP_COUNT;
}

struct trace_snapshot trace_source_snapshot(const struct trace_source *source, uint32_t index)
{
    const struct vm_layout *layout = source->layout;
    struct reader *reader = source->reader;
    vm_address address = source->snapshots + (vm_address)index * (vm_address)layout->snapshot.size;
    struct trace_snapshot snapshot = {
        .map_offset =
            read_map_index(source->reader, source->layout, member(address, layout->snapshot.map_offset)),
        .ref = read_u16(reader, member(address, layout->snapshot.ref)),
        .slot_count = read_u8(reader, member(address, layout->snapshot.slot_count)),
        .entry_count = read_u8(reader, member(address, layout->snapshot.entry_count))};
    if (layout->snapshot.code_offset != LAYOUT_ABSENT)
        snapshot.code_offset =
            (uint32_t)CODE_UNIT_SIZE * read_u16(reader, member(address, layout->snapshot.code_offset));
    return snapshot;
}

static vm_address ir_address(const struct trace_source *source, uint32_t ref)
{
    return source->ir + (vm_address)ref * sizeof(struct ir_instruction);
}

bool trace_source_next_object(const struct trace_source *source, struct object_constant *constant)
{
    int gc64 = source->layout->gc64;
    struct ir_instruction nil, instruction;
    if (!source->ir || !reader_copy(source->reader, ir_address(source, IR_NIL_REF), &nil, sizeof nil))
        return false;
    while (constant->next_ref < IR_NIL_REF) {
        constant->ref = constant->next_ref;
        if (!reader_copy(source->reader, ir_address(source, constant->ref), &instruction, sizeof instruction))
            return false;
        uint32_t kind = (uint32_t)instruction.opcode - nil.opcode;
        constant->next_ref += ir_constant_width(kind, gc64);
        if (kind == IR_CONSTANT_OBJECT) {
            constant->type = instruction.type & IR_TYPE_MASK;
            constant->object = field_ref(source, ir_address(source, constant->next_ref - 1), 0);
            return true;
        }
    }
    return false;
}

static bool next_function_constant(const struct trace_source *source, struct object_constant *constant)
{
    while (trace_source_next_object(source, constant)) {
        if (constant->type == IR_TYPE_FUNCTION) {
            constant->closure = constant->object;
            constant->bytecode = field_ref(source, constant->object, source->layout->function.bytecode);
            return true;
        }
        if (constant->type == IR_TYPE_PROTOTYPE) {
            constant->closure = 0;
            constant->bytecode = member(constant->object, source->layout->prototype.size);
            return true;
        }
    }
    return false;
}

uint32_t trace_source_strings(const struct trace_source *source, struct trace_string *out, uint32_t room)
{
    const struct vm_layout *layout = source->layout;
    uint32_t count = 0;
    struct object_constant constant = {.next_ref = source->first_ref};
    while (trace_source_next_object(source, &constant)) {
        if (constant.type != IR_TYPE_STRING || count++ >= room)
            continue;
        uint32_t length = read_u32(source->reader, member(constant.object, layout->string.length));
        *out =
            (struct trace_string){.constant = (uint16_t)constant.ref,
                                  .size = (uint8_t)(length < sizeof out->text ? length : sizeof out->text)};
        reader_copy(source->reader, member(constant.object, layout->string.size), out->text, out->size);
        out++;
    }
    return count;
}

static uint8_t builtin_id(const struct trace_source *source, vm_address closure)
{
    return closure ? read_u8(source->reader, member(closure, source->layout->function.builtin_id)) : 0;
}

static uint64_t mix_prototype(const struct trace_source *source, uint64_t hash, vm_address prototype)
{
    const struct vm_layout *layout = source->layout;
    struct reader *reader = source->reader;
    vm_address name = field_ref(source, prototype, layout->prototype.chunk_name);
    hash = hash_add(hash, prototype);
    hash = hash_add(hash, read_u32(reader, member(prototype, layout->prototype.first_line)));
    hash = hash_add(hash, read_u32(reader, member(prototype, layout->prototype.total_size)));
    return hash_add(hash_add(hash, name), read_u32(reader, member(name, layout->string.hash)));
}

/* Code generated from one template gives traces that differ only in the functions that they inline, so the
 * hash includes those. */
uint32_t trace_source_content(const struct trace_source *source)
{
    const struct vm_layout *layout = source->layout;
    struct reader *reader = source->reader;
    uint64_t hash = hash_add(source->first_ref, source->end_ref);
    hash = hash_add(hash, read_u16(reader, member(source->address, layout->trace.number)));
    hash = hash_add(hash, read_u64(reader, member(source->address, layout->trace.code)));
    hash = hash_add(hash, read_u32(reader, member(source->address, layout->trace.code_size)));
    hash = hash_add(hash, field_ref(source, source->address, layout->trace.start_pc));
    hash = mix_prototype(source, hash, source->start_prototype);
    struct object_constant constant = {.next_ref = source->first_ref};
    while (next_function_constant(source, &constant))
        if (!builtin_id(source, constant.closure))
            hash = mix_prototype(source, hash, member(constant.bytecode, -layout->prototype.size));
    return (uint32_t)hash;
}

static bool holds(const struct trace_functions *functions, vm_address pc)
{
    for (uint32_t i = 0; i < functions->count; i++)
        if ((pc - functions->entries[i].bytecode) / sizeof(uint32_t) < functions->entries[i].bytecode_count)
            return true;
    return false;
}

static void add_function(const struct trace_source *source, struct trace_functions *functions,
                         const struct object_constant *constant)
{
    const struct vm_layout *layout = source->layout;
    struct trace_function entry = {.bytecode = constant->bytecode,
                                   .slot = builtin_id(source, constant->closure),
                                   .constant = constant->closure ? (uint16_t)constant->ref : 0};
    if (!entry.slot) {
        vm_address prototype = member(constant->bytecode, -layout->prototype.size);
        if (!is_prototype(source, prototype) || (!constant->closure && holds(functions, constant->bytecode)))
            return;
        entry.slot = NO_SLOT;
        entry.bytecode_count = read_u32(source->reader, member(prototype, layout->prototype.bytecode_count));
    }
    uint32_t index = functions->count;
    if (index && functions->entries[0].bytecode == entry.bytecode && !functions->closures[0])
        index = 0;
    else if (index == TRACE_MAX_FUNCTIONS)
        return;
    else
        functions->count++;
    functions->entries[index] = entry;
    functions->closures[index] = constant->closure;
}

/* A frame that a side trace inherits may run a closure that is not a constant. Its prototype is found from
 * the PC: only the first instruction of a function is a header. */
static void add_function_at(const struct trace_source *source, struct trace_functions *functions,
                            vm_address pc)
{
    if ((pc & FRAME_TYPE_MASK) || holds(functions, pc))
        return;
    for (uint32_t distance = 0; distance < MAX_HEADER_DISTANCE; distance++, pc -= sizeof(uint32_t)) {
        /* 0 is an opcode too, so only then is the slower read needed that tells a failure. */
        uint8_t opcode = read_u8(source->reader, pc);
        if (!opcode && !reader_copy(source->reader, pc, &opcode, sizeof opcode))
            return;
        int32_t header = opcode - source->layout->opcode.first_header;
        if (header >= 0 && header <= VM_HEADER_JFUNCV)
            add_function(source, functions, &(struct object_constant){.bytecode = pc});
        if (header >= 0)
            return;
    }
}

static vm_address map_address(const struct trace_source *source, uint32_t index)
{
    return source->map + (vm_address)index * sizeof(uint32_t);
}

/* With GC64 the return PCs are constants among the entries; without, they follow the snapshot's own PC. */
static void add_snapshot_functions(const struct trace_source *source, struct trace_functions *functions,
                                   uint32_t index)
{
    struct reader *reader = source->reader;
    struct trace_snapshot snapshot = trace_source_snapshot(source, index);
    uint32_t links = snapshot.map_offset + snapshot.entry_count;
    if (!source->layout->gc64) {
        uint32_t end = index + 1 < source->snapshot_count
                           ? trace_source_snapshot(source, index + 1).map_offset
                           : source->map_count;
        for (; links < end && links < source->map_count; links++)
            add_function_at(source, functions, read_u32(reader, map_address(source, links)));
        return;
    }
    add_function_at(source, functions, read_u64(reader, map_address(source, links)) >> 8);
    for (uint32_t i = snapshot.map_offset; i < links; i++) {
        uint32_t entry = read_u32(reader, map_address(source, i));
        uint32_t ref = entry & MAX_REF;
        if ((entry & (SNAPSHOT_FRAME | SNAPSHOT_CONTINUATION)) && ref < IR_NIL_REF)
            add_function_at(source, functions, read_u64(reader, ir_address(source, ref + 1)));
    }
}

void trace_source_functions(const struct trace_source *source, struct trace_functions *out)
{
    out->count = 0;
    struct object_constant constant = {.next_ref = source->first_ref,
                                       .bytecode =
                                           member(source->start_prototype, source->layout->prototype.size)};
    add_function(source, out, &constant);
    if (!out->count)
        return;
    while (next_function_constant(source, &constant))
        add_function(source, out, &constant);
    for (uint32_t i = 0; i < source->snapshot_count; i++)
        add_snapshot_functions(source, out, i);
}
