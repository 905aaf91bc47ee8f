#pragma once

#include <stdint.h>

/* The bits of GCproto.flags that are the same in every build. */
enum prototype_flag {
    PROTOTYPE_VARARG = 0x02,
    PROTOTYPE_JIT_OFF = 0x08,
    PROTOTYPE_HAS_INTERPRETED_LOOP = 0x10,
    PROTOTYPE_FLAGS = 0x1a
};

enum {
    PROTOTYPE_MAX_CHUNK_NAME = 32 * 1024, /* a chunk from a string is named by its whole text */
    PROTOTYPE_MAX_CONSTANT_TEXT = 64
};

/* The parts that follow the header, in this order and with no padding. The short form, for a prototype that
 * is too large for the ring or must wait until that has room, has the chunk name alone. */
enum prototype_part {
    PART_BYTECODE, /* as it is now, patched by the JIT */
    PART_NUMBERS,  /* the number constants */
    PART_LINES,    /* these three are LuaJIT's own encodings, and empty in stripped bytecode */
    PART_UPVALUE_NAMES,
    PART_VARIABLES,
    PART_OBJECTS,    /* the collectable constants, by operand */
    PART_CHUNK_NAME, /* its start, if it is long */
    PART_COUNT
};

/* An entry in PART_OBJECTS is one of these tag bytes, or a length byte and that many bytes of
 * a string's start. */
enum prototype_object_tag {
    OBJECT_CHILD = 0xfe, /* a struct prototype_shape follows */
    OBJECT_OTHER = 0xff
};

/* Enough to recognise a prototype again, given its chunk. */
struct prototype_shape {
    uint64_t address;
    uint32_t first_line, line_count, bytecode_count;
    uint8_t parameter_count, upvalue_count, frame_size;
    uint8_t flags; /* enum prototype_flag */
};

struct record_prototype {
    struct prototype_shape shape;
    uint64_t closure; /* one that runs it, or 0 */
    uint32_t chunk_name_length;
    uint32_t part_sizes[PART_COUNT];
    uint16_t slot;
    uint8_t vm_build;
    uint8_t is_large; /* another ring, or this one at another time, may get the short form */
    /* The number of earlier prototypes of the same shape in its chunk. This distinguishes identical functions
     * that are stripped or on one line. */
    uint32_t twin;
    uint8_t parts[];
};

/* Defines a slot again, as its last whole record but for these. The JIT patches bytecode, and nothing else.
 */
struct record_bytecode {
    struct prototype_shape shape;
    uint64_t closure;
    uint32_t twin;
    uint16_t slot;
    uint16_t reserved;
    uint32_t words[];
};

/* The size of an entry in PART_LINES. The function's header has none. */
static inline uint32_t prototype_line_width(uint32_t line_count)
{
    if (line_count < 0x100)
        return 1;
    return line_count < 0x10000 ? 2 : 4;
}
