#include "symbolize/heap/references.h"

#include "inspect/luajit/table.h"
#include "inspect/luajit/trace_source.h"
#include "symbolize/heap/stack_references.h"

static void visit_object(struct reference_visitor visitor, enum reference_kind kind, enum object_type type,
                         vm_address object)
{
    if (object)
        visitor.visit(visitor.context, &(struct reference){.kind = kind, .type = type, .object = object});
}

static vm_address field(const struct vm_heap *heap, vm_address object, int32_t offset)
{
    return read_ref(heap->reader, heap->layout.vm, member(object, offset));
}

/* Looks __mode up as LuaJIT does, since millions of tables may share a large metatable. */
static uint32_t weakness_of(const struct vm_heap *heap, vm_address metatable)
{
    enum {
        MAX_CHAIN = 64
    };
    struct reader *reader = heap->reader;
    const struct vm_layout *vm = heap->layout.vm;
    struct table_parts parts = table_parts_of(reader, vm, metatable);
    uint32_t id = read_u32(reader, member(heap->mode_string, vm->string.id));
    vm_address node = table_node(vm, &parts, id & (parts.node_count - 1));
    for (int i = 0; node && i < MAX_CHAIN; i++, node = field(heap, node, vm->table.node_next)) {
        if (node_key(reader, vm, node) == value_of_object(vm, heap->mode_string, OBJECT_STRING))
            return weakness_of_mode(reader, vm, value_as(vm, node_value(reader, node), OBJECT_STRING));
    }
    return 0;
}

/* A string is a value, not an object with an identity, so even a weak table keeps it. */
static void visit_entry_part(const struct vm_heap *heap, struct reference_visitor visitor,
                             enum reference_kind kind, uint64_t key, uint64_t value, bool is_weak)
{
    if (!is_weak || type_of_value(heap->layout.vm, value) == OBJECT_STRING)
        visit_value(heap, visitor, (struct reference){.kind = kind, .key = key}, value);
}

static uint64_t visit_parts(struct vm_heap *heap, struct table_parts parts, uint32_t weak,
                            struct reference_visitor visitor)
{
    struct reader *reader = heap->reader;
    const struct vm_layout *vm = heap->layout.vm;
    if (!vm_heap_may_scan(heap, parts.array, (uint64_t)parts.array_size * VALUE_SIZE))
        parts.array_size = 0;
    if (parts.node_count == 1 ||
        !vm_heap_may_scan(heap, parts.nodes, (uint64_t)parts.node_count * (uint32_t)vm->table.node_size))
        parts.node_count = 0;
    uint64_t entries = 0;
    for (uint32_t i = 0; i < parts.array_size; i++) {
        uint64_t value = table_item(reader, &parts, i);
        entries += type_of_value(vm, value) != OBJECT_NIL;
        visit_entry_part(heap, visitor, REFERENCE_ELEMENT, 0, value, weak & WEAK_VALUES);
    }
    for (uint32_t i = 0; i < parts.node_count; i++) {
        vm_address node = table_node(vm, &parts, i);
        uint64_t value = node_value(reader, node);
        if (type_of_value(vm, value) == OBJECT_NIL)
            continue;
        uint64_t key = node_key(reader, vm, node);
        entries++;
        visit_entry_part(heap, visitor, REFERENCE_ELEMENT, key, value, weak & WEAK_VALUES);
        visit_entry_part(heap, visitor, REFERENCE_KEY, 0, key, weak & WEAK_KEYS);
    }
    return entries;
}

static uint64_t visit_table(struct vm_heap *heap, vm_address table, struct reference_visitor visitor)
{
    struct table_parts parts = table_parts_of(heap->reader, heap->layout.vm, table);
    vm_address metatable = table_metatable(heap->reader, heap->layout.vm, table);
    uint32_t weak = metatable ? weakness_of(heap, metatable) : 0;
    visit_object(visitor, REFERENCE_METATABLE, OBJECT_TABLE, metatable);
    /* The new hash part has some of the old one's entries, or is not even cleared yet. */
    if (table == heap->resize.table) {
        parts.nodes = heap->resize.nodes;
        parts.node_count = heap->resize.node_count;
    }
    return visit_parts(heap, parts, weak, visitor);
}

static void visit_function(struct vm_heap *heap, vm_address function, struct reference_visitor visitor)
{
    struct reader *reader = heap->reader;
    const struct vm_layout *vm = heap->layout.vm;
    vm_address prototype = function_prototype(reader, vm, function);
    uint32_t count = function_upvalue_count(reader, vm, function);
    visit_object(visitor, REFERENCE_ENVIRONMENT, OBJECT_TABLE,
                 field(heap, function, heap->layout.environment));
    visit_object(visitor, REFERENCE_CODE, OBJECT_PROTOTYPE, prototype);
    if (!vm_heap_may_scan(heap, function, (uint64_t)count * (uint32_t)reference_size(vm)))
        return;
    for (uint32_t i = 0; i < count; i++) {
        uint64_t value = prototype
                             ? value_of_object(vm, function_upvalue(reader, vm, function, i), OBJECT_UPVALUE)
                             : c_function_upvalue(reader, vm, function, i);
        visit_value(heap, visitor, (struct reference){.kind = REFERENCE_UPVALUE, .key = i}, value);
    }
}

static void visit_upvalue(const struct vm_heap *heap, vm_address upvalue, struct reference_visitor visitor)
{
    bool is_closed = read_u8(heap->reader, member(upvalue, heap->layout.detail));
    visit_value(heap, visitor, (struct reference){.kind = REFERENCE_CONTENT, .is_open_upvalue = !is_closed},
                upvalue_value(heap->reader, heap->layout.vm, upvalue));
}

/* `number` is the address of a trace's number. */
static void visit_numbered_trace(const struct vm_heap *heap, vm_address number,
                                 struct reference_visitor visitor)
{
    const struct vm_layout *vm = heap->layout.vm;
    uint32_t index = vm->features & VM_FEATURE_TRACES ? read_u16(heap->reader, number) : 0;
    vm_address jit = member(heap->global, vm->global.jit);
    if (!index || index >= read_u32(heap->reader, member(jit, vm->jit.trace_capacity)))
        return;
    vm_address traces = read_u64(heap->reader, member(jit, vm->jit.traces));
    visit_object(visitor, REFERENCE_CODE, OBJECT_TRACE, field(heap, ref_element(vm, traces, index), 0));
}

static void visit_prototype(struct vm_heap *heap, vm_address prototype, struct reference_visitor visitor)
{
    const struct vm_layout *vm = heap->layout.vm;
    vm_address constants = field(heap, prototype, vm->prototype.constants);
    uint32_t count = read_u32(heap->reader, member(prototype, vm->prototype.object_count));
    vm_address lowest = ref_element(vm, constants, -(int64_t)count);
    visit_object(visitor, REFERENCE_CODE, OBJECT_STRING, prototype_chunk_name(heap->reader, vm, prototype));
    /* The flags are followed by the number of the newest root trace. */
    visit_numbered_trace(heap, member(prototype, vm->prototype.flags + 1), visitor);
    if (!vm_heap_may_scan(heap, lowest, constants - lowest))
        return;
    for (uint32_t i = 0; i < count; i++)
        visit_object(visitor, REFERENCE_CODE, OBJECT_NIL,
                     prototype_object_constant(heap->reader, vm, constants, i));
}

static void visit_trace(struct vm_heap *heap, vm_address trace, struct reference_visitor visitor)
{
    const struct vm_layout *vm = heap->layout.vm;
    struct trace_source source;
    if (!(vm->features & VM_FEATURE_TRACES) || !read_u16(heap->reader, member(trace, vm->trace.number)) ||
        !trace_source_open(&source, heap->reader, vm, trace))
        return;
    visit_object(visitor, REFERENCE_CODE, OBJECT_PROTOTYPE, source.start_prototype);
    visit_numbered_trace(heap, member(trace, vm->trace.link), visitor);
    visit_numbered_trace(heap, member(trace, vm->trace.next_side), visitor);
    /* The next root trace of the same prototype. */
    visit_numbered_trace(heap, member(trace, vm->trace.next_side - 2), visitor);
    const size_t size = sizeof(struct ir_instruction);
    if (!source.ir ||
        !vm_heap_may_scan(heap, source.ir + source.first_ref * size, (IR_BASE_REF - source.first_ref) * size))
        return;
    for (struct object_constant constant = {.next_ref = source.first_ref};
         trace_source_next_object(&source, &constant);)
        visit_object(visitor, REFERENCE_CODE, OBJECT_NIL, constant.object);
}

static void visit_userdata(const struct vm_heap *heap, vm_address userdata, struct reference_visitor visitor)
{
    const struct vm_layout *vm = heap->layout.vm;
    visit_object(visitor, REFERENCE_METATABLE, OBJECT_TABLE, table_metatable(heap->reader, vm, userdata));
    visit_object(visitor, REFERENCE_ENVIRONMENT, OBJECT_TABLE,
                 field(heap, userdata, heap->layout.environment));
    vm_address buffer = userdata_buffer(heap->reader, &heap->layout, userdata);
    if (!buffer)
        return;
    /* Then come the read position, and the two dictionaries of its serializer. */
    int32_t reference = reference_size(vm), dictionaries = BUFFER_REFERENCES + 2 * reference + 8;
    if (read_u8(heap->reader, buffer + BUFFER_REFERENCES) & BUFFER_SHOWS_OBJECT)
        visit_object(visitor, REFERENCE_CONTENT, OBJECT_NIL,
                     field(heap, buffer, BUFFER_REFERENCES + reference));
    visit_object(visitor, REFERENCE_ENVIRONMENT, OBJECT_TABLE, field(heap, buffer, dictionaries));
    visit_object(visitor, REFERENCE_ENVIRONMENT, OBJECT_TABLE, field(heap, buffer, dictionaries + reference));
}

uint64_t visit_references(struct vm_heap *heap, vm_address object, enum object_type type,
                          struct reference_visitor visitor)
{
    switch (type) {
    case OBJECT_TABLE:
        return visit_table(heap, object, visitor);
    case OBJECT_FUNCTION:
        visit_function(heap, object, visitor);
        break;
    case OBJECT_UPVALUE:
        visit_upvalue(heap, object, visitor);
        break;
    case OBJECT_PROTOTYPE:
        visit_prototype(heap, object, visitor);
        break;
    case OBJECT_TRACE:
        visit_trace(heap, object, visitor);
        break;
    case OBJECT_USERDATA:
        visit_userdata(heap, object, visitor);
        break;
    case OBJECT_THREAD:
        visit_object(visitor, REFERENCE_ENVIRONMENT, OBJECT_TABLE,
                     field(heap, object, heap->layout.vm->thread.environment));
        visit_stack(heap, object, visitor);
        break;
    default:
        break;
    }
    return 0;
}

/* For a word that is a reference only in some builds. */
static void visit_if_object(const struct vm_heap *heap, vm_address address, struct reference_visitor visitor)
{
    vm_address object = field(heap, address, 0);
    enum object_type type = object % 8 ? OBJECT_NIL : object_type_of(heap->reader, heap->layout.vm, object);
    if (type_is_allocated(type))
        visit_object(visitor, REFERENCE_OF_VM, type, object);
}

void visit_roots(struct vm_heap *heap, struct reference_visitor visitor)
{
    const struct vm_layout *vm = heap->layout.vm;
    visit_object(visitor, REFERENCE_REGISTRY, OBJECT_TABLE, global_registry(heap->reader, vm, heap->global));
    visit_object(visitor, REFERENCE_GLOBALS, OBJECT_TABLE,
                 field(heap, heap->main_thread, vm->thread.environment));
    visit_object(visitor, REFERENCE_MAIN_THREAD, OBJECT_THREAD, heap->main_thread);
    int32_t end = vm->has_jit ? vm->global.jit : vm->global.dispatch;
    for (int32_t i = 0; i < MAX_GLOBAL_ROOTS && heap->layout.roots + i * reference_size(vm) < end; i++)
        visit_if_object(heap, ref_element(vm, member(heap->global, heap->layout.roots), i), visitor);
    /* Recent builds keep a thread for the VM's events after the registry. */
    vm_address event_thread = field(heap, heap->global, vm->global.registry + VALUE_SIZE);
    if (object_type_of(heap->reader, vm, event_thread) == OBJECT_THREAD)
        visit_object(visitor, REFERENCE_OF_VM, OBJECT_THREAD, event_thread);
}
