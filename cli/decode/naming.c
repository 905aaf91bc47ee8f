#include "cli/decode/naming.h"

#include "base/clock.h"
#include "symbolize/lua/bytecode_names.h"
#include "symbolize/lua/chunk_name.h"

enum {
    MAX_CHILD_NAMES = 16384,
    MAX_WANTED = 1024,
    POSTPONED_SECONDS = 5
};

struct child_name {
    struct name name;
    enum name_rank rank;
};

void naming_deinit(struct naming *naming)
{
    key_table_deinit(&naming->child_index);
    free(naming->children.items);
    for (size_t i = 0; i < naming->wanted.count; i++)
        lua_function_release(naming->wanted.items[i].lua);
    free(naming->wanted.items);
    heap_holders_deinit(&naming->holders);
    source_cache_deinit(&naming->sources);
}

static uint64_t chunk_key(const struct prototype *prototype)
{
    return key_of_bytes(prototype->chunk_name, prototype->chunk_name_size, 0);
}

/* The key omits the process, so that forked children share what was learnt from their parent. */
static uint64_t child_key(uint64_t chunk, const struct prototype_shape *shape)
{
    return KEY_OF_NUMBERS(chunk, shape->address, shape->first_line, shape->line_count, shape->bytecode_count,
                          shape->parameter_count, shape->upvalue_count, shape->frame_size);
}

static const struct child_name *find_child(const struct naming *naming, uint64_t key)
{
    uint32_t number = key_table_get(&naming->child_index, key);
    return number ? &naming->children.items[number - 1] : NULL;
}

static void name_by_parent(struct decoder *decoder, struct lua_function *function, uint64_t chunk)
{
    const struct child_name *child =
        find_child(decoder->naming, child_key(chunk, &function->prototype->shape));
    if (!child || (function->rank == NAME_FROM_SOURCE && !*child->name.text))
        return;
    if (function->rank == NAME_FROM_SOURCE && names_agree(&function->name, &child->name))
        lua_function_rename(decoder, function, &function->name, NAME_FROM_BOTH);
    else
        lua_function_rename(decoder, function, &child->name, child->rank);
}

static struct child_name *add_child(struct naming *naming, uint64_t key)
{
    if (naming->children.count == MAX_CHILD_NAMES) {
        key_table_deinit(&naming->child_index);
        naming->children.count = 0;
    }
    return KEYED_ITEM(&naming->child_index, naming->children, key);
}

void naming_learn_from_heap(struct decoder *decoder, struct lua_function *function, const struct name *name)
{
    *add_child(decoder->naming, function->variant) = (struct child_name){*name, NAME_FROM_HEAP};
    lua_function_rename(decoder, function, name, NAME_FROM_HEAP);
}

static void learn_child(struct naming *naming, uint64_t key, const struct prototype *parent,
                        uint32_t position)
{
    struct child_name *child = add_child(naming, key);
    child->name = name_of_destination(parent, position);
    /* A main chunk returns or stores the unnamed functions that it creates, so the heap may have a better
     * name for them. */
    bool is_last_word = parent->lines && (*child->name.text || !is_main_chunk(parent));
    child->rank = is_last_word ? NAME_FROM_PARENT : NAME_FROM_UNSURE_PARENT;
    if (*child->name.text)
        return;
    /* The source gives a better name than the call, because it sees through wrappers, so this must
     * not replace it. */
    child->name = name_of_call_taking(parent, position);
    bool is_labelled = *child->name.text && *child->name.text != '<';
    if (*child->name.text && (is_last_word || (is_labelled && parent->lines)))
        child->rank = NAME_FROM_SOURCE;
}

void naming_learn_children(struct decoder *decoder, const struct prototype *parent)
{
    struct naming *naming = decoder->naming;
    uint64_t chunk = chunk_key(parent);
    bool has_children = false;
    for (uint32_t at = 0; parent->code && at < parent->shape.bytecode_count; at++) {
        struct instruction instruction = parent->code[at];
        if (instruction.opcode == OP_FNEW && instruction.d < parent->object_count) {
            learn_child(naming, child_key(chunk, &parent->objects[instruction.d].child), parent, at);
            has_children = true;
        }
    }
    for (size_t i = 0; has_children && i < naming->wanted.count; i++) {
        struct lua_function *function = naming->wanted.items[i].lua;
        if (function && function->prototype->chunk_name_size == parent->chunk_name_size &&
            !memcmp(function->prototype->chunk_name, parent->chunk_name, parent->chunk_name_size))
            name_by_parent(decoder, function, chunk);
    }
}

void naming_give_up(struct decoder *decoder, const struct wanted_name *wanted)
{
    enum {
        MANY_TWINS = 8
    };
    const struct lua_function *function = wanted->lua;
    if (!function || *function->name.text || function->prototype->twin < MANY_TWINS ||
        prototype_is_stripped(function->prototype) || !decoder->writer ||
        !is_written(decoder, function->written))
        return;
    char *text =
        format_text("many functions on line %u of %s are alike, and no table was found that holds them, so "
                    "they are <anonymous>: give each a line of its own",
                    function->prototype->shape.first_line, function->file);
    capture_write(decoder->writer, &(struct capture_notice){CAPTURE_WARNING, text});
    free(text);
}

static void want(struct decoder *decoder, const struct decoded_vm *vm, struct wanted_name wanted)
{
    struct naming *naming = decoder->naming;
    if (naming->wanted.count == MAX_WANTED) {
        struct wanted_name *items = naming->wanted.items;
        for (size_t i = 0; i < MAX_WANTED / 2; i++) {
            naming_give_up(decoder, &items[i]);
            lua_function_release(items[i].lua);
        }
        memcpy(items, items + MAX_WANTED / 2, MAX_WANTED / 2 * sizeof *items);
        naming->wanted.count = MAX_WANTED / 2;
    }
    wanted.target = vm->target;
    wanted.global = vm->global;
    wanted.layout = &vm->build->description.layout;
    *ARRAY_PUSH(naming->wanted) = wanted;
}

static void tell_of_large_source(struct decoder *decoder, const struct lua_function *function)
{
    char *text =
        format_text("%s is larger than %d MB, so it was not read, and its functions may be <anonymous>: "
                    "split it up",
                    function->file, SOURCE_MAX_FILE_SIZE >> 20);
    capture_write(decoder->writer, &(struct capture_notice){CAPTURE_WARNING, text});
    free(text);
}

void naming_name_function(struct decoder_stream *stream, const struct decoded_vm *vm,
                          struct lua_function *function)
{
    struct decoder *decoder = stream->decoder;
    const struct prototype *prototype = function->prototype;
    struct source_match source =
        source_cache_match(&decoder->naming->sources, &stream->target, &stream->directories, prototype);
    if (source.is_too_large)
        tell_of_large_source(decoder, function);
    function->source_path = source.path;
    function->source_hash = source.hash;
    if (is_main_chunk(prototype) && prototype->shape.line_count)
        return;
    /* Source text cannot tell functions apart that are alike and on one line. Nor does a string say what its
     * loader calls the function that it returns. */
    bool may_have_twins = !prototype->shape.line_count && !prototype_is_stripped(prototype);
    bool heap_may_know =
        !*source.name.text && (may_have_twins || chunk_name_is_source(prototype->chunk_name));
    if (*source.name.text || (source.matches && !heap_may_know))
        lua_function_rename(decoder, function, &source.name, NAME_FROM_SOURCE);
    name_by_parent(decoder, function, chunk_key(prototype));
    if (!vm || function->rank >= NAME_FROM_SOURCE)
        return;
    const struct child_name *earlier = find_child(decoder->naming, function->variant);
    if (earlier) {
        lua_function_rename(decoder, function, &earlier->name, earlier->rank);
        return;
    }
    /* What one process's heap did not name, the next one's hardly will: for that, a search is a retry. */
    want(
        decoder, vm,
        (struct wanted_name){.lua = lua_function_retain(function),
                             .address = prototype->shape.address,
                             .attempts = *naming_failure_of(decoder->naming, function) == function->variant});
}

void naming_want_c_function(struct decoder *decoder, const struct decoded_vm *vm, struct c_function *function,
                            vm_address address)
{
    if (!vm || function->searched_vm == vm->key)
        return;
    struct naming *naming = decoder->naming;
    for (size_t i = 0; i < naming->wanted.count; i++) {
        if (naming->wanted.items[i].c == function)
            return;
    }
    function->searched_vm = vm->key;
    struct wanted_name wanted = {.c = function, .address = address};
    /* This is probably an iterator, made anew for each call. It can wait, and share a search with others. */
    if (function->without_closure && function->without_closure->is_held_nowhere) {
        wanted.is_postponed = true;
        wanted.due = monotonic_now() + POSTPONED_SECONDS * SECOND;
    }
    want(decoder, vm, wanted);
}
