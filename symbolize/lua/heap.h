/* The objects in the heap of a VM that runs in another process. Any read may give nonsense, but none fails.
 */
#pragma once

#include "contract/record_prototype.h"
#include "inspect/memory/reader.h"
#include "symbolize/lua/name_text.h"

/* As LuaJIT numbers them. */
enum heap_type {
    HEAP_OTHER,
    HEAP_STRING = 4,
    HEAP_FUNCTION = 8,
    HEAP_TABLE = 11
};

struct heap {
    struct reader *memory;
    const struct vm_layout *layout;
};

struct heap_value {
    enum heap_type type;
    vm_address object;
};

vm_address heap_ref(struct heap *heap, vm_address object, int32_t offset);
uint32_t heap_u32(struct heap *heap, vm_address object, int32_t offset);
uint8_t heap_u8(struct heap *heap, vm_address object, int32_t offset);

/* The TValue at `offset`. */
struct heap_value heap_value(struct heap *heap, vm_address object, int32_t offset);

/* The start of a string. */
struct name heap_string(struct heap *heap, vm_address string);

/* The prototype that a closure runs, or 0 if it is no Lua function. */
vm_address heap_prototype(struct heap *heap, vm_address closure);
struct prototype_shape heap_shape(struct heap *heap, vm_address prototype);

/* Takes the name at `*cursor` in a prototype's names of upvalues, and moves on. A cursor of 0 has none. */
struct name heap_next_upvalue_name(struct heap *heap, vm_address *cursor);
