#include "symbolize/heap/step_names.h"

#include "inspect/luajit/table.h"
#include "symbolize/lua/chunk_name.h"
#include "symbolize/lua/definition_line.h"
#include "symbolize/lua/source_read.h"

static struct source_match find_source(struct step_names *names, const struct prototype *prototype)
{
    struct heap_sources *sources = names->sources;
    return sources ? source_cache_match(&sources->cache, &sources->target, &sources->directories, prototype)
                   : (struct source_match){0};
}

static struct name name_in_source(struct step_names *names, const struct prototype *prototype)
{
    struct source_match match = find_source(names, prototype);
    free(match.path);
    return match.name;
}

/* The file that the prototype was made from, or NULL. The caller frees it. */
static char *read_source(struct step_names *names, const struct prototype *prototype, size_t *size)
{
    enum {
        MAX_SEARCHED_SIZE = 4 << 20
    };
    struct source_match match = find_source(names, prototype);
    struct opened_source source;
    char *text = NULL;
    if (match.matches && match.path && source_open(&source, &names->sources->target, match.path)) {
        text = source_content(&source, MAX_SEARCHED_SIZE, size);
        source_close(&source);
    }
    free(match.path);
    return text;
}

/* A chunk from a string is named by its text, which is the content of a string like any other. */
static char *file_of(const struct prototype *prototype)
{
    return chunk_name_is_source(prototype->chunk_name) ? copy_text("[string]")
                                                       : chunk_label(prototype->chunk_name);
}

static void name_function(struct step_names *names, const struct prototype *prototype, struct heap_path *out)
{
    struct name name = bytecode_builtin_name(prototype);
    out->is_function = !*name.text;
    if (out->is_function) {
        name = is_main_chunk(prototype) ? name_of("<main>") : name_in_source(names, prototype);
        out->file = file_of(prototype);
        out->line = prototype->shape.first_line;
        out->variant = prototype->identity + prototype->twin;
    }
    /* A callback is named by the strings that are passed with it. */
    if (!*name.text || (chunk_name_is_source(prototype->chunk_name) && strchr(name.text, '"')))
        name = name_of("<anonymous>");
    out->name = copy_text(name.text);
}

static void name_variable(struct step_names *names, const struct step_name *step,
                          const struct prototype *prototype, bool is_notable, struct heap_path *out)
{
    bool is_local = step->kind == STEP_LOCAL;
    const char *kind = is_local ? "local" : "upvalue";
    const char *name = !prototype ? NULL
                       : is_local ? prototype_local_name(prototype, step->index, step->position)
                                  : prototype_upvalue_name(prototype, step->index);
    if (!name || !*name) {
        out->name = format_text("%s #%u", kind, step->index + 1);
        return;
    }
    out->name = format_text("%s %s", kind, name);
    size_t size;
    char *text = is_notable ? read_source(names, prototype, &size) : NULL;
    uint32_t last_line = is_local ? prototype_line(prototype, step->position) : prototype->shape.first_line;
    out->line = text ? line_of_local(text, size, name, last_line) : 0;
    free(text);
    out->file = out->line ? file_of(prototype) : NULL;
}

/* A field is most likely first set in the file of the functions that stand beside it. */
static void place_field(struct step_names *names, const struct step *field, struct heap_path *out)
{
    enum {
        MAX_NODES = 256,
        MAX_FUNCTIONS = 8
    };
    struct vm_heap *heap = names->prototypes->heap;
    const struct vm_layout *vm = heap->layout.vm;
    struct table_parts parts =
        table_parts_of(heap->reader, vm, names->tree->steps.items[field->parent].first_table);
    for (uint32_t i = 0, tried = 0; i < parts.node_count && i < MAX_NODES && tried < MAX_FUNCTIONS; i++) {
        vm_address function =
            value_as(vm, node_value(heap->reader, table_node(vm, &parts, i)), OBJECT_FUNCTION);
        vm_address address = function ? function_prototype(heap->reader, vm, function) : 0;
        const struct prototype *prototype = address ? heap_prototype_at(names->prototypes, address) : NULL;
        if (!prototype)
            continue;
        tried++;
        size_t size;
        char *text = read_source(names, prototype, &size);
        out->line = text ? line_of_field(text, size, out->name) : 0;
        free(text);
        if (out->line) {
            out->file = file_of(prototype);
            return;
        }
    }
}

void name_step(struct step_names *names, uint32_t step, bool is_notable, struct heap_path *out)
{
    const struct step_name *name = &names->tree->steps.items[step].name;
    const struct vm_heap *heap = names->prototypes->heap;
    if (name->kind == STEP_LABEL) {
        out->name = copy_text(name->label);
        return;
    }
    if (name->kind == STEP_FIELD) {
        struct name key;
        string_copy(heap->reader, heap->layout.vm, name->subject, key.text, sizeof key.text);
        out->name = copy_text(key.text);
        if (is_notable)
            place_field(names, &names->tree->steps.items[step], out);
        return;
    }
    const struct prototype *prototype =
        name->subject ? heap_prototype_at(names->prototypes, name->subject) : NULL;
    if (name->kind != STEP_FUNCTION)
        name_variable(names, name, prototype, is_notable, out);
    else if (prototype)
        name_function(names, prototype, out);
    else
        out->name = copy_text("[unreadable function]");
}
