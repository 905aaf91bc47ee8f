#include "symbolize/heap/key_names.h"

#include <ctype.h>

#include "inspect/luajit/table.h"
#include "symbolize/heap/references.h"
#include "symbolize/lua/name_text.h"

enum {
    MAX_NAME_LENGTH = 40,
    MAX_NAME_DIGITS = 3,
    MAX_RECORD_NODES = 32,
    SAMPLED_NODES = 128
};

static bool looks_like_name(const struct vm_heap *heap, vm_address string, bool is_module)
{
    char text[NAME_CAPACITY];
    size_t length = string_length(heap->reader, heap->layout.vm, string), digits = 0;
    if (!length || length > (is_module ? sizeof text - 1 : MAX_NAME_LENGTH) ||
        !string_copy(heap->reader, heap->layout.vm, string, text, sizeof text))
        return false;
    for (size_t i = 0; i < length; i++) {
        if (!is_word_byte(text[i]) && !(is_module && text[i] && strchr("./-", text[i])))
            return false;
        digits += isdigit((unsigned char)text[i]) != 0;
    }
    return is_module || (digits <= MAX_NAME_DIGITS && !isdigit((unsigned char)*text));
}

static void mark_if_name(struct heap_census *census, vm_address object)
{
    struct mark *mark = mark_of(&census->marks, object);
    if (mark && !mark->is_name && looks_like_name(census->heap, object, false))
        mark->is_name = true;
}

/* A constructor's template has its keys even where their values are nil, which a traversal would skip. */
static void note_template(struct heap_census *census, vm_address table)
{
    struct vm_heap *heap = census->heap;
    const struct vm_layout *vm = heap->layout.vm;
    struct table_parts parts = table_parts_of(heap->reader, vm, table);
    if (!vm_heap_may_scan(heap, parts.nodes, (uint64_t)parts.node_count * (uint32_t)vm->table.node_size))
        return;
    for (uint32_t i = 0; i < parts.node_count; i++)
        mark_if_name(census,
                     value_as(vm, node_key(heap->reader, vm, table_node(vm, &parts, i)), OBJECT_STRING));
}

static void note_constant(void *context, const struct reference *reference)
{
    struct heap_census *census = context;
    if (reference->type != OBJECT_NIL || !mark_of(&census->marks, reference->object))
        return;
    enum object_type type = object_type_of(census->heap->reader, census->heap->layout.vm, reference->object);
    if (type == OBJECT_STRING)
        mark_if_name(census, reference->object);
    else if (type == OBJECT_TABLE)
        note_template(census, reference->object);
}

void mark_names(struct heap_census *census)
{
    struct reference_visitor visitor = {note_constant, census};
    for (size_t i = 0; i < census->prototypes.count; i++)
        visit_references(census->heap, census->prototypes.items[i], OBJECT_PROTOTYPE, visitor);
    /* The names of metamethods, and the like. */
    for (size_t i = 0; i < census->fixed_strings.count; i++)
        mark_if_name(census, census->fixed_strings.items[i]);
}

bool key_is_name(struct heap_census *census, vm_address string, enum key_rule rule)
{
    const struct mark *mark = rule == KEYS_ARE_DATA ? NULL : mark_of(&census->marks, string);
    return mark && (mark->is_name ||
                    (rule != KEYS_IN_CODE && looks_like_name(census->heap, string, rule == KEYS_OF_MODULES)));
}

enum key_rule key_rule_of_table(struct heap_census *census, vm_address table, enum key_rule usual)
{
    struct reader *reader = census->heap->reader;
    const struct vm_layout *vm = census->heap->layout.vm;
    struct table_parts parts = table_parts_of(reader, vm, table);
    if (parts.node_count <= MAX_RECORD_NODES || usual == KEYS_OF_MODULES)
        return usual;
    uint32_t names = 0, others = 0;
    uint32_t stride = parts.node_count > SAMPLED_NODES ? parts.node_count / SAMPLED_NODES : 1;
    for (uint64_t i = 0; i < parts.node_count; i += stride) {
        vm_address node = table_node(vm, &parts, (uint32_t)i);
        enum object_type type = type_of_value(vm, node_value(reader, node));
        vm_address key = value_as(vm, node_key(reader, vm, node), OBJECT_STRING);
        if (type == OBJECT_NIL || !key)
            continue;
        /* Most of a library's functions are never mentioned. */
        bool is_name = key_is_name(census, key, type == OBJECT_FUNCTION ? usual : KEYS_IN_CODE);
        names += is_name;
        others += !is_name;
    }
    if (names >= others)
        return usual;
    return usual == KEYS_LIKE_NAMES ? KEYS_IN_CODE : KEYS_ARE_DATA;
}
