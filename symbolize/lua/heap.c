#include "symbolize/lua/heap.h"

#include <string.h>

vm_address heap_ref(struct heap *heap, vm_address object, int32_t offset)
{
    return heap->layout->gc64 ? read_unsigned(heap->memory, member(object, offset), 8)
                              : heap_u32(heap, object, offset);
}

uint32_t heap_u32(struct heap *heap, vm_address object, int32_t offset)
{
    return (uint32_t)read_unsigned(heap->memory, member(object, offset), 4);
}

uint8_t heap_u8(struct heap *heap, vm_address object, int32_t offset)
{
    return (uint8_t)read_unsigned(heap->memory, member(object, offset), 1);
}

/* The high bits of a TValue are the complement of its type, and the low ones a reference. */
struct heap_value heap_value(struct heap *heap, vm_address object, int32_t offset)
{
    uint64_t bits = read_unsigned(heap->memory, member(object, offset), 8);
    unsigned reference_bits = heap->layout->gc64 ? 47 : 32;
    uint64_t type = ~bits >> reference_bits;
    if (type != HEAP_STRING && type != HEAP_FUNCTION && type != HEAP_TABLE)
        return (struct heap_value){HEAP_OTHER, 0};
    return (struct heap_value){(enum heap_type)type, bits & ((UINT64_C(1) << reference_bits) - 1)};
}

struct name heap_string(struct heap *heap, vm_address string)
{
    const struct vm_layout *layout = heap->layout;
    struct name name = {0};
    uint32_t length = heap_u32(heap, string, layout->string.length);
    if (heap_u8(heap, string, layout->object.type) != HEAP_STRING ||
        !reader_copy(heap->memory, string + (uint32_t)layout->string.size, name.text,
                     length < NAME_CAPACITY ? length : NAME_CAPACITY - 1))
        *name.text = '\0';
    return name;
}

vm_address heap_prototype(struct heap *heap, vm_address closure)
{
    const struct vm_layout *layout = heap->layout;
    if (heap_u8(heap, closure, layout->object.type) != HEAP_FUNCTION ||
        heap_u8(heap, closure, layout->function.builtin_id))
        return 0;
    return heap_ref(heap, closure, layout->function.bytecode) - (uint32_t)layout->prototype.size;
}

struct prototype_shape heap_shape(struct heap *heap, vm_address prototype)
{
    const struct vm_layout *layout = heap->layout;
    return (struct prototype_shape){
        .address = prototype,
        .first_line = heap_u32(heap, prototype, layout->prototype.first_line),
        .line_count = heap_u32(heap, prototype, layout->prototype.line_count),
        .bytecode_count = heap_u32(heap, prototype, layout->prototype.bytecode_count),
        .parameter_count = heap_u8(heap, prototype, layout->prototype.parameter_count),
        .upvalue_count = heap_u8(heap, prototype, layout->prototype.upvalue_count),
        .frame_size = heap_u8(heap, prototype, layout->prototype.frame_size)};
}

struct name heap_next_upvalue_name(struct heap *heap, vm_address *cursor)
{
    struct name name = {0};
    for (size_t size = 0; *cursor && size < NAME_CAPACITY - 1; size++) {
        name.text[size] = (char)heap_u8(heap, (*cursor)++, 0);
        if (!name.text[size])
            return name;
    }
    *cursor = 0;
    return name_of(NULL);
}
