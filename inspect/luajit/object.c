#include "inspect/luajit/object.h"

bool string_equals(struct reader *reader, const struct vm_layout *layout, vm_address string, const char *text,
                   size_t length)
{
    if (string_length(reader, layout, string) != length)
        return false;
    char piece[32];
    for (size_t done = 0; done < length; done += sizeof piece) {
        size_t size = length - done < sizeof piece ? length - done : sizeof piece;
        if (!reader_copy(reader, string_text(layout, string) + done, piece, size) ||
            memcmp(piece, text + done, size) != 0)
            return false;
    }
    return true;
}

bool string_copy(struct reader *reader, const struct vm_layout *layout, vm_address string, char *out,
                 size_t capacity)
{
    size_t length = string_length(reader, layout, string);
    size_t size = length < capacity ? length : capacity - 1;
    bool is_read = object_type_of(reader, layout, string) == OBJECT_STRING &&
                   reader_copy(reader, string_text(layout, string), out, size);
    out[is_read ? size : 0] = '\0';
    return is_read;
}

vm_address function_prototype(struct reader *reader, const struct vm_layout *layout, vm_address function)
{
    if (object_type_of(reader, layout, function) != OBJECT_FUNCTION ||
        function_id(reader, layout, function) != FUNCTION_LUA)
        return 0;
    return member(read_ref(reader, layout, member(function, layout->function.bytecode)),
                  -layout->prototype.size);
}

struct prototype_shape prototype_read_shape(struct reader *reader, const struct vm_layout *layout,
                                            vm_address prototype)
{
    return (struct prototype_shape){
        .address = prototype,
        .first_line = read_u32(reader, member(prototype, layout->prototype.first_line)),
        .line_count = read_u32(reader, member(prototype, layout->prototype.line_count)),
        .bytecode_count = read_u32(reader, member(prototype, layout->prototype.bytecode_count)),
        .parameter_count = read_u8(reader, member(prototype, layout->prototype.parameter_count)),
        .upvalue_count = read_u8(reader, member(prototype, layout->prototype.upvalue_count)),
        .frame_size = read_u8(reader, member(prototype, layout->prototype.frame_size)),
        .flags = read_u8(reader, member(prototype, layout->prototype.flags)) & PROTOTYPE_FLAGS};
}
