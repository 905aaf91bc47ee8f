/* The fields that only a reader of the whole heap needs. In every known build each is a neighbour of a
 * field in the vm_layout. A wrong offset is detectable: the objects' sizes must add up to the
 * collector's own total. */
#pragma once

#include "inspect/luajit/object.h"

struct heap_layout {
    const struct vm_layout *vm;
    bool has_string_ids;
    /* In global_State. */
    int32_t total, finalizing, string_table, buffer, c_types, roots;
    int32_t buffer_pointer_size;
    int32_t state_size; /* of the block with the main thread, the global_State and the jit_State */
    /* In objects. `marks` and `detail` are the bytes around the type. */
    int32_t marks, detail, environment, userdata_length, open_upvalues, stack_size;
    /* Without their variable parts. */
    int32_t table_size, upvalue_size, userdata_size, cdata_size, trace_size;
};

enum {
    /* gcroot is a little shorter than this, by an amount that depends on the build. */
    MAX_GLOBAL_ROOTS = 42,
    MARK_FIXED = 0x20,
    MARK_VARIABLE_CDATA = 0x80
};

/* Returns false if the layout does not tell enough. */
bool heap_layout_init(struct heap_layout *out, const struct vm_layout *vm);

/* What collectgarbage("count") gives, in bytes. */
static inline uint64_t global_allocated_bytes(struct reader *reader, const struct heap_layout *layout,
                                              vm_address global)
{
    return read_ref(reader, layout->vm, member(global, layout->total));
}

struct string_table {
    vm_address chains;
    uint64_t chain_count;
    uint32_t string_count;
};

struct string_table global_string_table(struct reader *reader, const struct heap_layout *layout,
                                        vm_address global);

/* The FFI's table of C types. All zero until the FFI is loaded. */
struct c_types {
    vm_address state, entries;
    uint32_t count, capacity;
    int32_t entry_size, name;
};

struct c_types global_c_types(struct reader *reader, const struct heap_layout *layout, vm_address global);

/* The string.buffer inside a userdata, or 0. It starts with its write position, its end and its start,
 * followed by the references below. */
vm_address userdata_buffer(struct reader *reader, const struct heap_layout *layout, vm_address userdata);

enum {
    BUFFER_REFERENCES = 24, /* the thread and the flags below; then the object whose bytes it shows */
    BUFFER_SHOWS_OBJECT = 2,
    BUFFER_IS_BORROWED = 4
};
