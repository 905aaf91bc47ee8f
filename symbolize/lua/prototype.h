/* A Lua function's prototype, as a RECORD_PROTOTYPE describes it. It never changes once decoded. */
#pragma once

#include <stddef.h>

#include "contract/record_prototype.h"
#include "symbolize/lua/bytecode.h"

/* A collectable constant: a string, a child, or neither. */
struct prototype_object {
    char *text;                   /* its start, or NULL */
    struct prototype_shape child; /* its address is 0 for no child */
};

struct local_variable {
    const char *name; /* empty for a loop's hidden variables */
    uint32_t start, end;
};

struct prototype {
    struct prototype_shape shape;
    vm_address bytecode_address; /* of position 0, the function's header */
    vm_address closure;
    uint8_t vm_build;
    /* The same for the same code, in any process and however the JIT has patched it. */
    uint64_t identity;
    uint64_t short_identity; /* that of its short form; 0 if it is that form, or too small to have one */
    uint64_t code_hash;      /* the same even in another file or on other lines */
    uint32_t twin;           /* as in the record */

    char *chunk_name; /* followed by a NUL, but may hold some too */
    uint32_t chunk_name_size;

    /* shape.bytecode_count of each. `code` is NULL in the short form, `lines` also in stripped bytecode.
     * JFORL and JITERL have their jumps back in D. JLOOP has a trace's number there, and stands for a LOOP,
     * an ITERN or a return. */
    struct instruction *code;
    uint32_t *lines;
    uint32_t *words; /* the same instructions as the VM has them, or NULL */

    struct prototype_object *objects;
    uint32_t object_count;
    char *object_texts; /* what they point into */
    double *numbers;
    uint32_t number_count;
    char *upvalue_names, *variable_names;
    size_t upvalue_names_size;
    struct local_variable *variables;
    size_t variable_count;

    struct record_prototype *record; /* that it was decoded from, for prototype_patch */
    size_t record_size;
    uint32_t references;
};

/* Returns a prototype with one reference, or NULL if the record is damaged. `record` is aligned to 8, and
 * `layout` and `opcodes` are those of its vm_build. */
struct prototype *prototype_decode(const struct record_prototype *record, size_t size,
                                   const struct vm_layout *layout, const struct opcode_map *opcodes);
/* The same for a RECORD_BYTECODE. `earlier` is what its slot holds, and stays as it is. */
struct prototype *prototype_patch(const struct prototype *earlier, const struct record_bytecode *record,
                                  size_t size, const struct vm_layout *layout,
                                  const struct opcode_map *opcodes);
struct prototype *prototype_retain(struct prototype *prototype);
void prototype_release(struct prototype *prototype); /* takes NULL too */

static inline bool prototype_is_stripped(const struct prototype *prototype)
{
    return !prototype->shape.first_line && !prototype->shape.line_count;
}

/* 0 if it is not known. */
uint32_t prototype_line(const struct prototype *prototype, uint32_t position);

/* These return NULL if there is none, or it is not known. */
const char *prototype_string(const struct prototype *prototype, uint32_t operand);
const char *prototype_upvalue_name(const struct prototype *prototype, uint32_t index);
const char *prototype_local_name(const struct prototype *prototype, uint32_t slot, uint32_t position);

/* Whether two shapes can be those of the same code. Addresses do not count. */
bool prototype_shapes_match(const struct prototype_shape *a, const struct prototype_shape *b);
