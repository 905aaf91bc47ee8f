#include "cli/capture/catalog.h"

#include "cli/capture/format.h"
#include "cli/capture/schema.h"
#include "cli/terminal/text.h"

#include <stdlib.h>
#include <string.h>

static void *item_at(const struct catalog *catalog, enum capture_kind kind, size_t index)
{
    return (char *)catalog->tables[kind].items + index * capture_schemas[kind].size;
}

static void copy_field(const struct capture_field *field, void *to, const void *from)
{
    if (field_is_number(field)) {
        field_set_number(field, to, field_number(field, from));
        return;
    }
    struct capture_bytes bytes = field_bytes(field, from);
    bytes.data = field->type == FIELD_TEXT ? (uint8_t *)printable_text(bytes.data, bytes.size)
                                           : copy_bytes(bytes.data, bytes.size);
    field_set_bytes(field, to, bytes);
}

static void free_field(const struct capture_field *field, void *record)
{
    if (!field_is_number(field))
        free((void *)field_bytes(field, record).data);
}

static capture_id append(struct catalog *catalog, enum capture_kind kind, const void *record)
{
    const struct capture_schema *schema = &capture_schemas[kind];
    struct catalog_table *table = &catalog->tables[kind];
    table->items = grow_array(table->items, &table->capacity, table->count + 1, schema->size);
    void *item = item_at(catalog, kind, table->count);
    for (size_t i = 0; i < schema->field_count; i++)
        copy_field(&schema->fields[i], item, record);
    return (capture_id)table->count++;
}

void catalog_init(struct catalog *catalog)
{
    static const union capture_record empty;
    *catalog = (struct catalog){0};
    for (enum capture_kind kind = 0; kind < CAPTURE_KIND_COUNT; kind++) {
        if (capture_schemas[kind].storage == STORAGE_DEFINITION)
            append(catalog, kind, &empty);
    }
    *ARRAY_PUSH(catalog->stack_depths) = 0;
    *ARRAY_PUSH(catalog->zone_depths) = 0;
}

void catalog_deinit(struct catalog *catalog)
{
    for (enum capture_kind kind = 0; kind < CAPTURE_KIND_COUNT; kind++) {
        const struct capture_schema *schema = &capture_schemas[kind];
        for (size_t i = 0; i < schema->field_count; i++) {
            for (size_t item = 0; !field_is_number(&schema->fields[i]) && item < catalog->tables[kind].count;
                 item++)
                free_field(&schema->fields[i], item_at(catalog, kind, item));
        }
        free(catalog->tables[kind].items);
        key_table_deinit(&catalog->identities[kind]);
    }
    free(catalog->stack_depths.items);
    free(catalog->zone_depths.items);
}

static uint64_t identity_of(enum capture_kind kind, const void *record)
{
    const struct capture_schema *schema = &capture_schemas[kind];
    uint64_t parts[CAPTURE_MAX_FIELDS];
    for (size_t i = 0; i < schema->identity_count; i++) {
        const struct capture_field *field = &schema->fields[i];
        if (field_is_number(field)) {
            parts[i] = field_number(field, record);
        } else {
            struct capture_bytes bytes = field_bytes(field, record);
            parts[i] = key_of_bytes(bytes.data, bytes.size, 0);
        }
    }
    uint64_t key = key_of_bytes(parts, schema->identity_count * sizeof *parts, 0);
    const struct capture_function *function = kind == CAPTURE_FUNCTION ? record : NULL;
    if (function && function->kind != CAPTURE_FUNCTION_LUA && !function->address && function->name)
        key = key_of_text(function->name, key);
    return key;
}

static void refine(enum capture_kind kind, void *item, const void *record)
{
    const struct capture_schema *schema = &capture_schemas[kind];
    for (size_t i = schema->identity_count; i < schema->field_count; i++) {
        const struct capture_field *field = &schema->fields[i];
        if (field_is_number(field) ? field_number(field, record) : field_bytes(field, record).size) {
            free_field(field, item);
            copy_field(field, item, record);
        }
    }
}

static void refine_function(struct capture_function *known, struct capture_function later)
{
    if (later.name_rank > known->name_rank) {
        known->flags &= ~(uint32_t)CAPTURE_FUNCTION_VM_INTERNAL;
    } else {
        later.name = NULL;
        later.name_rank = 0;
        later.flags &= ~(uint32_t)CAPTURE_FUNCTION_VM_INTERNAL;
    }
    later.flags |= known->flags;
    /* Without the code, the recorder cannot have checked the source. */
    if (later.variant != known->variant && known->source)
        later.source = 0;
    refine(CAPTURE_FUNCTION, known, &later);
}

/* A large function may be recorded without its code by one thread and whole by another, in either order.
 * Both identities then lead to one item. If several versions share a short form, it stands for the first. */
static capture_id define_large_function(struct catalog *catalog, const struct capture_function *whole)
{
    struct capture_function short_form = *whole;
    short_form.variant = whole->short_variant;
    capture_id *id =
        key_table_at(&catalog->identities[CAPTURE_FUNCTION], identity_of(CAPTURE_FUNCTION, &short_form));
    if (!*id)
        return *id = append(catalog, CAPTURE_FUNCTION, whole);
    struct capture_function *known = &catalog->functions.items[*id];
    if (known->short_variant)
        return append(catalog, CAPTURE_FUNCTION, whole);
    known->variant = whole->variant;
    refine_function(known, *whole);
    return *id;
}

static capture_id define_function(struct catalog *catalog, const struct capture_function *function)
{
    uint64_t identity = identity_of(CAPTURE_FUNCTION, function);
    capture_id id = key_table_get(&catalog->identities[CAPTURE_FUNCTION], identity);
    if (id) {
        refine_function(&catalog->functions.items[id], *function);
        return id;
    }
    id = function->short_variant ? define_large_function(catalog, function)
                                 : append(catalog, CAPTURE_FUNCTION, function);
    return *key_table_at(&catalog->identities[CAPTURE_FUNCTION], identity) = id;
}

static capture_id define(struct catalog *catalog, enum capture_kind kind, const void *record)
{
    capture_id *id = key_table_at(&catalog->identities[kind], identity_of(kind, record));
    if (!*id)
        *id = append(catalog, kind, record);
    else
        refine(kind, item_at(catalog, kind, *id), record);
    return *id;
}

/* A stack that would be too deep restarts from a root, so that every walk to a root is short. */
static capture_id define_stack(struct catalog *catalog, struct capture_stack stack)
{
    if (catalog->stack_depths.items[stack.caller] >= CAPTURE_MAX_STACK_DEPTH)
        stack.caller = 0;
    capture_id *id =
        key_table_at(&catalog->identities[CAPTURE_STACK], key_of_pair(stack.caller, stack.location));
    if (!*id) {
        uint16_t depth = (uint16_t)(catalog->stack_depths.items[stack.caller] + 1);
        *id = (capture_id)catalog->stacks.count;
        *ARRAY_PUSH(catalog->stacks) = stack;
        *ARRAY_PUSH(catalog->stack_depths) = depth;
    }
    return *id;
}

static capture_id define_zone(struct catalog *catalog, struct capture_zone zone)
{
    if (catalog->zone_depths.items[zone.parent] >= CAPTURE_MAX_STACK_DEPTH)
        zone.parent = 0;
    uint16_t depth = (uint16_t)(catalog->zone_depths.items[zone.parent] + 1);
    capture_id id = define(catalog, CAPTURE_ZONE, &zone);
    if (id == catalog->zone_depths.count)
        *ARRAY_PUSH(catalog->zone_depths) = depth;
    return id;
}

capture_id catalog_add(struct catalog *catalog, enum capture_kind kind, const void *record)
{
    if (kind == CAPTURE_FUNCTION)
        return define_function(catalog, record);
    if (kind == CAPTURE_STACK)
        return define_stack(catalog, *(const struct capture_stack *)record);
    if (kind == CAPTURE_ZONE)
        return define_zone(catalog, *(const struct capture_zone *)record);
    if (capture_schemas[kind].storage == STORAGE_DEFINITION)
        return define(catalog, kind, record);
    append(catalog, kind, record);
    return 0;
}

capture_id catalog_missing(struct catalog *catalog, enum capture_kind kind)
{
    if (kind != CAPTURE_FUNCTION && kind != CAPTURE_LOCATION && kind != CAPTURE_STACK)
        return 0;
    struct capture_function unknown = {.kind = CAPTURE_FUNCTION_UNKNOWN,
                                       .name = "[unknown: damaged capture]"};
    capture_id id = define_function(catalog, &unknown);
    if (kind != CAPTURE_FUNCTION)
        id = define(catalog, CAPTURE_LOCATION, &(struct capture_location){.function = id});
    return kind == CAPTURE_STACK ? define_stack(catalog, (struct capture_stack){.location = id}) : id;
}
