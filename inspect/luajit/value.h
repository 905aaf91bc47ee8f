/* LuaJIT's references and tagged values. object.h has the diagram of what they lead to. Async-signal-safe.
 *
 * A reference (GCRef, MRef) is an address of 8 bytes with GC64, and of 4 without. A value (TValue) is always
 * 8 bytes: a double, or else a NaN whose high bits are the complement of a type.
 *
 *               63           47 46                    0         63         32 31          0
 *   GC64       [     ~type     |        address        ]  else [    ~type    |   address   ]
 */
#pragma once

#include "inspect/memory/reader.h"

enum {
    VALUE_SIZE = 8,
    GC64_ADDRESS_BITS = 47
};

/* The type of a value. An object has the same number in its header (gct). */
enum object_type {
    OBJECT_NIL,
    OBJECT_FALSE,
    OBJECT_TRUE,
    OBJECT_LIGHT_USERDATA,
    OBJECT_STRING, /* this and those up to OBJECT_USERDATA are allocated */
    OBJECT_UPVALUE,
    OBJECT_THREAD,
    OBJECT_PROTOTYPE,
    OBJECT_FUNCTION,
    OBJECT_TRACE,
    OBJECT_CDATA,
    OBJECT_TABLE,
    OBJECT_USERDATA,
    OBJECT_NUMBER
};

static inline int32_t reference_size(const struct vm_layout *layout)
{
    return layout->gc64 ? 8 : 4;
}

/* The bits of a 64-bit word that a reference fills. */
static inline uint64_t reference_mask(const struct vm_layout *layout)
{
    return layout->gc64 ? UINT64_MAX : UINT32_MAX;
}

/* From bytes that are known to be readable. */
static inline vm_address load_ref(const struct vm_layout *layout, const uint8_t *bytes)
{
    return layout->gc64 ? load_unsigned(bytes, 8) : load_unsigned(bytes, 4);
}

static inline vm_address read_ref(struct reader *reader, const struct vm_layout *layout, vm_address address)
{
    return layout->gc64 ? read_u64(reader, address) : read_u32(reader, address);
}

/* The address of an element in an array of references. */
static inline vm_address ref_element(const struct vm_layout *layout, vm_address array, int64_t index)
{
    return array + (vm_address)(index * reference_size(layout));
}

static inline unsigned value_address_bits(const struct vm_layout *layout)
{
    return layout->gc64 ? GC64_ADDRESS_BITS : 32;
}

static inline enum object_type type_of_value(const struct vm_layout *layout, uint64_t value)
{
    uint64_t type = ~value >> value_address_bits(layout);
    return type < OBJECT_NUMBER ? (enum object_type)type : OBJECT_NUMBER;
}

/* Of a value whose type is OBJECT_NUMBER. A dual-number build, as on arm64, also has integers, with a tag. */
static inline double value_as_number(const struct vm_layout *layout, uint64_t value)
{
    const uint32_t integer_tag_without_gc64 = 0xfffeffff;
    bool is_integer =
        layout->gc64 ? ~value >> GC64_ADDRESS_BITS == OBJECT_NUMBER : value >> 32 == integer_tag_without_gc64;
    double number;
    memcpy(&number, &value, sizeof number);
    return is_integer ? (int32_t)value : number;
}

static inline bool type_is_allocated(enum object_type type)
{
    return type >= OBJECT_STRING && type <= OBJECT_USERDATA;
}

/* Has a meaning only if the value's type is allocated. */
static inline vm_address value_address(const struct vm_layout *layout, uint64_t value)
{
    return value & ((UINT64_C(1) << value_address_bits(layout)) - 1);
}

/* The object that the value refers to, or 0 if it has another type. */
static inline vm_address value_as(const struct vm_layout *layout, uint64_t value, enum object_type type)
{
    return type_of_value(layout, value) == type ? value_address(layout, value) : 0;
}

static inline uint64_t value_of_object(const struct vm_layout *layout, vm_address object,
                                       enum object_type type)
{
    return ~(uint64_t)type << value_address_bits(layout) | object;
}

/* The object in the value at `address`, or 0 if that has another type or cannot be read. */
static inline vm_address read_value_as(struct reader *reader, const struct vm_layout *layout,
                                       vm_address address, enum object_type type)
{
    return value_as(layout, read_u64(reader, address), type);
}

/* A frame's function is stored as a tagged value with GC64, and as a bare reference without.
 * These accept either. */
static inline vm_address untag(uint64_t slot)
{
    return slot & ((UINT64_C(1) << GC64_ADDRESS_BITS) - 1);
}

static inline bool has_no_tag(uint64_t slot)
{
    return slot >> GC64_ADDRESS_BITS == 0;
}

static inline bool has_function_tag(uint64_t slot)
{
    return (int64_t)slot >> GC64_ADDRESS_BITS == ~OBJECT_FUNCTION;
}
