#include "inspect/luajit/object_size.h"

#include "inspect/luajit/table.h"
#include "inspect/luajit/trace_source.h"

static struct object_blocks one_block(vm_address object, int32_t fixed, uint64_t variable)
{
    return (struct object_blocks){{{object, (uint32_t)fixed + variable}}};
}

/* A small array is colocated in the table's own block, which keeps that size after the array
 * has moved out. */
static struct object_blocks table_blocks(struct reader *reader, const struct heap_layout *layout,
                                         vm_address table)
{
    enum {
        MOVED_OUT = 0x80
    };
    struct table_parts parts = table_parts_of(reader, layout->vm, table);
    unsigned inner = read_u8(reader, member(table, layout->detail + 1));
    struct object_blocks out = one_block(table, layout->table_size, (inner % MOVED_OUT) * VALUE_SIZE);
    if (!inner || inner & MOVED_OUT)
        out.blocks[1] = (struct block){parts.array, (uint64_t)parts.array_size * VALUE_SIZE};
    if (parts.node_count > 1)
        out.blocks[2] =
            (struct block){parts.nodes, (uint64_t)parts.node_count * (uint32_t)layout->vm->table.node_size};
    return out;
}

/* An entry starts with the kind in its top 4 bits and a child in its low 16, then has the size. */
static uint32_t c_type_size(struct reader *reader, const struct c_types *types, uint32_t id)
{
    enum {
        LAST_KIND_WITH_SIZE = 5,
        KIND_ATTRIBUTE = 8,
        MAX_ATTRIBUTES = 16,
        POINTER_SIZE = 8
    };
    for (int i = 0; i < MAX_ATTRIBUTES && id < types->count; i++) {
        vm_address entry = types->entries + (vm_address)id * (uint32_t)types->entry_size;
        uint32_t info = read_u32(reader, entry);
        if (info >> 28 != KIND_ATTRIBUTE)
            return info >> 28 <= LAST_KIND_WITH_SIZE ? read_u32(reader, entry + 4) : POINTER_SIZE;
        id = info & UINT16_MAX;
    }
    return 0;
}

/* A cdata of variable size or large alignment is preceded by its overhead (16 bits) and its length. */
static struct object_blocks cdata_blocks(struct reader *reader, const struct heap_layout *layout,
                                         const struct c_types *types, vm_address cdata)
{
    if (read_u8(reader, member(cdata, layout->marks)) & MARK_VARIABLE_CDATA)
        return one_block(cdata, read_u16(reader, cdata - 6), read_u32(reader, cdata - 4));
    return one_block(cdata, layout->cdata_size,
                     c_type_size(reader, types, read_u16(reader, member(cdata, layout->detail))));
}

/* A buffer starts with three pointers: where to write, its end and its start. */
static struct block buffer_block(struct reader *reader, vm_address buffer, size_t pointer_size)
{
    vm_address start = read_unsigned(reader, buffer + 2 * pointer_size, pointer_size);
    return (struct block){start,
                          (uint32_t)(read_unsigned(reader, buffer + pointer_size, pointer_size) - start)};
}

static struct object_blocks userdata_blocks(struct reader *reader, const struct heap_layout *layout,
                                            vm_address userdata)
{
    struct object_blocks out = one_block(userdata, layout->userdata_size,
                                         read_u32(reader, member(userdata, layout->userdata_length)));
    vm_address buffer = userdata_buffer(reader, layout, userdata);
    if (buffer && !(read_u8(reader, buffer + BUFFER_REFERENCES) & (BUFFER_SHOWS_OBJECT | BUFFER_IS_BORROWED)))
        out.blocks[1] = buffer_block(reader, buffer, sizeof(vm_address));
    return out;
}

static struct object_blocks trace_blocks(struct reader *reader, const struct heap_layout *layout,
                                         vm_address trace)
{
    struct trace_source source;
    if (!(layout->vm->features & VM_FEATURE_TRACES))
        return one_block(trace, 0, 0);
    if (!trace_source_open(&source, reader, layout->vm, trace))
        return one_block(trace, layout->trace_size, 0);
    return one_block(trace, layout->trace_size,
                     (source.end_ref - source.first_ref) * sizeof(struct ir_instruction) +
                         (uint64_t)source.snapshot_count * (uint32_t)layout->vm->snapshot.size +
                         source.map_count * sizeof(uint32_t));
}

struct object_blocks object_blocks_of(struct reader *reader, const struct heap_layout *layout,
                                      const struct c_types *c_types, vm_address object, enum object_type type)
{
    const struct vm_layout *vm = layout->vm;
    switch (type) {
    case OBJECT_STRING: {
        uint64_t length = string_length(reader, vm, object);
        return one_block(object, vm->string.size, layout->has_string_ids ? (length + 4) / 4 * 4 : length + 1);
    }
    case OBJECT_TABLE:
        return table_blocks(reader, layout, object);
    case OBJECT_FUNCTION: {
        uint64_t count = function_upvalue_count(reader, vm, object);
        return function_id(reader, vm, object) == FUNCTION_LUA
                   ? one_block(object, vm->function.upvalues, count * (uint32_t)reference_size(vm))
                   : one_block(object, vm->function.c_upvalues, count * VALUE_SIZE);
    }
    case OBJECT_UPVALUE:
        return one_block(object, layout->upvalue_size, 0);
    case OBJECT_PROTOTYPE:
        return one_block(object, 0, read_u32(reader, member(object, vm->prototype.total_size)));
    case OBJECT_THREAD: {
        struct object_blocks out = one_block(object, vm->thread.size, 0);
        out.blocks[1] =
            (struct block){read_ref(reader, vm, member(object, vm->thread.stack)),
                           (uint64_t)read_u32(reader, member(object, layout->stack_size)) * VALUE_SIZE};
        return out;
    }
    case OBJECT_CDATA:
        return cdata_blocks(reader, layout, c_types, object);
    case OBJECT_USERDATA:
        return userdata_blocks(reader, layout, object);
    case OBJECT_TRACE:
        return trace_blocks(reader, layout, object);
    default:
        return one_block(object, 0, 0);
    }
}

static uint64_t c_types_size(struct reader *reader, const struct heap_layout *layout, vm_address global)
{
    enum {
        STATE_SIZE = 472,
        FINALIZERS = 32 /* a table's address, in builds that do not keep it with the VM's roots */
    };
    struct c_types types = global_c_types(reader, layout, global);
    if (!types.state)
        return 0;
    bool has_finalizers =
        object_type_of(reader, layout->vm, read_u64(reader, types.state + FINALIZERS + 8)) == OBJECT_TABLE;
    return STATE_SIZE - (has_finalizers ? 0U : 8U) + (uint64_t)types.capacity * (uint32_t)types.entry_size;
}

/* The sizes of the trace recorder's buffers are just before the array of traces. */
static uint64_t compiler_size(struct reader *reader, const struct vm_layout *vm, vm_address global)
{
    enum {
        IR_TOP = -48,
        IR_BOTTOM = -44,
        SNAPSHOTS = -36,
        MAP_ENTRIES = -16
    };
    if (!(vm->features & VM_FEATURE_SNAPSHOTS))
        return 0;
    vm_address jit = member(global, vm->global.jit), traces = member(jit, vm->jit.traces);
    uint32_t instructions =
        read_u32(reader, member(traces, IR_TOP)) - read_u32(reader, member(traces, IR_BOTTOM));
    return instructions * sizeof(struct ir_instruction) +
           (uint64_t)read_u32(reader, member(traces, SNAPSHOTS)) * (uint32_t)vm->snapshot.size +
           read_u32(reader, member(traces, MAP_ENTRIES)) * sizeof(uint32_t) +
           (uint64_t)read_u32(reader, member(jit, vm->jit.trace_capacity)) * (uint32_t)reference_size(vm);
}

uint64_t vm_part_size(struct reader *reader, const struct heap_layout *layout, vm_address global,
                      enum vm_part part)
{
    switch (part) {
    case VM_PART_STATE:
        return (uint32_t)(layout->state_size - layout->vm->thread.size);
    case VM_PART_STRING_TABLE:
        return global_string_table(reader, layout, global).chain_count * (uint32_t)reference_size(layout->vm);
    case VM_PART_BUFFER:
        return buffer_block(reader, member(global, layout->buffer), (size_t)layout->buffer_pointer_size).size;
    case VM_PART_C_TYPES:
        return c_types_size(reader, layout, global);
    default:
        return compiler_size(reader, layout->vm, global);
    }
}
