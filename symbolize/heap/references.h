/* The references that keep objects alive, as LuaJIT's collector sees them: weak ones are left out. A
 * traversal starts with visit_roots, and calls visit_references once for each object that it reaches. A
 * reference's target has not been validated. */
#pragma once

#include "inspect/walk/stack.h"
#include "symbolize/heap/vm_heap.h"

enum reference_kind {
    REFERENCE_REGISTRY,
    REFERENCE_MAIN_THREAD,
    REFERENCE_GLOBALS,
    REFERENCE_OF_VM,     /* any other root */
    REFERENCE_ELEMENT,   /* a table's value; `key` is its key, or 0 in the array part */
    REFERENCE_KEY,       /* a table's key */
    REFERENCE_METATABLE, /* of a table or a userdata */
    REFERENCE_ENVIRONMENT,
    REFERENCE_UPVALUE,  /* from a function, to the upvalue or a C function's value; `key` is its index */
    REFERENCE_CONTENT,  /* from an upvalue to its value, or from a buffer to what it shows */
    REFERENCE_CODE,     /* to a prototype, a trace, or a constant of one */
    REFERENCE_FUNCTION, /* from a stack to the function of `frame` */
    REFERENCE_SLOT      /* from a stack; `key` is the stack slot's index in `frame`, if any */
};

struct reference {
    enum reference_kind kind;
    enum object_type type; /* what the holder takes it for; OBJECT_NIL if it does not say */
    vm_address object;
    uint64_t key;
    const struct frame *frame; /* valid only during the call */
    bool is_open_upvalue;      /* both a stack slot and an upvalue, so it is visited twice */
};

struct reference_visitor {
    void (*visit)(void *context, const struct reference *reference);
    void *context;
};

void visit_roots(struct vm_heap *heap, struct reference_visitor visitor);

/* Returns how many entries the object has, if it is a table. */
uint64_t visit_references(struct vm_heap *heap, vm_address object, enum object_type type,
                          struct reference_visitor visitor);

/* If `value` refers to an object, passes `reference` to the visitor with that object as its target. */
static inline void visit_value(const struct vm_heap *heap, struct reference_visitor visitor,
                               struct reference reference, uint64_t value)
{
    reference.type = type_of_value(heap->layout.vm, value);
    reference.object = value_address(heap->layout.vm, value);
    if (type_is_allocated(reference.type))
        visitor.visit(visitor.context, &reference);
}
