#include "symbolize/heap/reference_steps.h"

#include "base/hash.h"

const char LABEL_VM[] = "[vm]";
static const char LABEL_REGISTRY[] = "[registry]", LABEL_GLOBALS[] = "[globals]",
                  LABEL_MAIN_THREAD[] = "[main thread]", LABEL_COROUTINE[] = "[coroutine]",
                  LABEL_MODULES[] = "_LOADED", LABEL_ELEMENT[] = "[*]", LABEL_KEY[] = "[key]",
                  LABEL_METATABLE[] = "[metatable]", LABEL_ENVIRONMENT[] = "[environment]",
                  LABEL_CODE[] = "[code]", LABEL_C_FUNCTION[] = "[C function]",
                  LABEL_TEMPORARY[] = "[temporary]";

static uint32_t with_rule(struct path_tree *tree, uint32_t step, enum key_rule rule)
{
    tree->steps.items[step].key_rule = (uint8_t)rule;
    return step;
}

void step_namer_init(struct step_namer *namer, struct heap_census *census, struct path_tree *tree,
                     struct heap_prototypes *prototypes)
{
    *namer = (struct step_namer){.census = census, .tree = tree, .prototypes = prototypes};
    namer->registry = with_rule(tree, path_tree_label(tree, 0, LABEL_REGISTRY), KEYS_LIKE_NAMES);
    namer->modules = with_rule(tree, path_tree_label(tree, namer->registry, LABEL_MODULES), KEYS_OF_MODULES);
}

/* Code that is loaded repeatedly gets a new prototype each time, but should have one step. A chunk from a
 * string is named by its text, which may also differ each time. */
static uint64_t key_of_prototype(const struct vm_heap *heap, vm_address prototype)
{
    struct reader *reader = heap->reader;
    const struct vm_layout *vm = heap->layout.vm;
    vm_address chunk = prototype_chunk_name(reader, vm, prototype);
    uint8_t first = read_u8(reader, string_text(vm, chunk));
    uint64_t key = hash_add(first == '@' || first == '=' ? chunk : 0,
                            read_u32(reader, member(prototype, vm->prototype.first_line)));
    return hash_add(key, (uint64_t)read_u32(reader, member(prototype, vm->prototype.bytecode_count)) << 32 |
                             read_u32(reader, member(prototype, vm->prototype.total_size)));
}

uint32_t step_of_function(struct step_namer *namer, uint32_t from, vm_address function)
{
    const struct vm_heap *heap = namer->census->heap;
    vm_address prototype = function_prototype(heap->reader, heap->layout.vm, function);
    if (!prototype)
        return from;
    struct step_name name = {STEP_FUNCTION, key_of_prototype(heap, prototype), .subject = prototype};
    return path_tree_step(namer->tree, from, &name);
}

static bool is_modules_key(const struct step_namer *namer, const struct holder *holder, uint64_t key)
{
    const struct vm_heap *heap = namer->census->heap;
    const struct vm_layout *vm = heap->layout.vm;
    return holder->step == namer->registry &&
           string_equals(heap->reader, vm, value_as(vm, key, OBJECT_STRING), LABEL_MODULES,
                         strlen(LABEL_MODULES));
}

static uint32_t step_of_element(struct step_namer *namer, const struct holder *holder, uint64_t key)
{
    vm_address string = value_as(namer->census->heap->layout.vm, key, OBJECT_STRING);
    if (is_modules_key(namer, holder, key))
        return namer->modules;
    if (!string || !key_is_name(namer->census, string, holder->key_rule))
        return path_tree_label(namer->tree, holder->step, LABEL_ELEMENT);
    uint32_t step =
        path_tree_step(namer->tree, holder->step, &(struct step_name){STEP_FIELD, string, .subject = string});
    return holder->step == namer->modules ? with_rule(namer->tree, step, KEYS_LIKE_NAMES) : step;
}

static uint32_t step_of_upvalue(struct step_namer *namer, const struct holder *holder, uint32_t index)
{
    const struct step_name *function = &namer->tree->steps.items[holder->step].name;
    bool is_lua = function->kind == STEP_FUNCTION;
    struct step_name name = {STEP_UPVALUE, hash_add(is_lua ? function->key : 0, index),
                             .subject = is_lua ? function->subject : 0, .index = index};
    return path_tree_step(namer->tree, holder->step, &name);
}

/* Fills in the name of the local variable in a stack slot. In a stripped function, locals are
 * named by number. */
static bool name_local(struct step_namer *namer, const struct reference *slot, struct step_name *out)
{
    const struct vm_heap *heap = namer->census->heap;
    if (!slot->frame || slot->frame->kind != FRAME_LUA)
        return false;
    vm_address address = function_prototype(heap->reader, heap->layout.vm, slot->frame->address);
    const struct prototype *prototype = heap_prototype_at(namer->prototypes, address);
    if (!prototype || slot->key >= prototype->shape.frame_size)
        return false;
    *out = (struct step_name){STEP_LOCAL, slot->key, .subject = address, .index = (uint32_t)slot->key,
                              .position = slot->frame->position};
    if (!prototype->lines || out->position == POSITION_UNKNOWN)
        return true;
    const char *name = prototype_local_name(prototype, out->index, out->position);
    for (const char *letter = name; letter && *letter; letter++)
        out->key = hash_add(out->key, (uint8_t)*letter);
    return name && *name;
}

static uint32_t step_of_frame(struct step_namer *namer, const struct holder *holder,
                              const struct frame *frame)
{
    bool is_main = holder->object == namer->census->heap->main_thread;
    uint32_t root = path_tree_label(namer->tree, 0, is_main ? LABEL_MAIN_THREAD : LABEL_COROUTINE);
    if (!frame)
        return root;
    return frame->kind == FRAME_LUA ? step_of_function(namer, root, frame->address)
                                    : path_tree_label(namer->tree, root, LABEL_C_FUNCTION);
}

static uint32_t step_of_slot(struct step_namer *namer, const struct holder *holder,
                             const struct reference *slot)
{
    struct step_name local;
    uint32_t frame = step_of_frame(namer, holder, slot->frame);
    return name_local(namer, slot, &local) ? path_tree_step(namer->tree, frame, &local)
                                           : path_tree_label(namer->tree, frame, LABEL_TEMPORARY);
}

/* The string of a field's name belongs to the code, and makes no step. */
static bool is_field_name(struct step_namer *namer, const struct holder *holder, const struct reference *key)
{
    return key->type == OBJECT_STRING && key_is_name(namer->census, key->object, holder->key_rule);
}

uint32_t step_of_reference(struct step_namer *namer, const struct holder *holder,
                           const struct reference *reference)
{
    struct path_tree *tree = namer->tree;
    switch (reference->kind) {
    case REFERENCE_REGISTRY:
        return namer->registry;
    case REFERENCE_GLOBALS:
        return with_rule(tree, path_tree_label(tree, 0, LABEL_GLOBALS), KEYS_LIKE_NAMES);
    case REFERENCE_MAIN_THREAD:
        return path_tree_label(tree, 0, LABEL_MAIN_THREAD);
    case REFERENCE_OF_VM:
        return path_tree_label(tree, 0, LABEL_VM);
    case REFERENCE_ELEMENT:
        return step_of_element(namer, holder, reference->key);
    case REFERENCE_KEY:
        return is_field_name(namer, holder, reference) ? holder->step
                                                       : path_tree_label(tree, holder->step, LABEL_KEY);
    case REFERENCE_METATABLE:
        return path_tree_label(tree, holder->step, LABEL_METATABLE);
    case REFERENCE_ENVIRONMENT:
        return path_tree_label(tree, holder->step, LABEL_ENVIRONMENT);
    case REFERENCE_UPVALUE:
        return step_of_upvalue(namer, holder, (uint32_t)reference->key);
    case REFERENCE_CODE:
        return tree->steps.items[holder->step].name.label == LABEL_CODE
                   ? holder->step
                   : path_tree_label(tree, holder->step, LABEL_CODE);
    case REFERENCE_FUNCTION:
        return step_of_frame(namer, holder, reference->frame->kind == FRAME_LUA ? NULL : reference->frame);
    case REFERENCE_SLOT:
        return step_of_slot(namer, holder, reference);
    default:
        return holder->step;
    }
}

enum urgency urgency_of_reference(struct step_namer *namer, const struct holder *holder,
                                  const struct reference *reference)
{
    struct step_name local;
    switch (reference->kind) {
    case REFERENCE_OF_VM:
        return URGENCY_VM;
    case REFERENCE_CODE:
        return URGENCY_CODE;
    case REFERENCE_METATABLE:
    case REFERENCE_ENVIRONMENT:
    case REFERENCE_FUNCTION:
        return URGENCY_HIDDEN;
    case REFERENCE_SLOT:
        return name_local(namer, reference, &local) ? URGENCY_LOCAL : URGENCY_HIDDEN;
    case REFERENCE_KEY:
        return is_field_name(namer, holder, reference) ? URGENCY_VM : URGENCY_AT_ONCE;
    case REFERENCE_ELEMENT:
        return holder->step == namer->registry && !is_modules_key(namer, holder, reference->key)
                   ? URGENCY_REGISTRY
                   : URGENCY_AT_ONCE;
    default:
        return URGENCY_AT_ONCE;
    }
}
