/* Finds the names of the builtins that a fork adds, and each builtin's code address. The address identifies a
 * builtin after it has overwritten its own stack slot with a result. */
#include <stdio.h>

#include "inspect/layout/learn.h"
#include "inspect/layout/survey.h"
#include "inspect/luajit/table.h"

enum {
    MAX_NODES = 16384,
    NAME_SIZE = 32,
    /* A library's builtins are neighbours in the collector's list, with a few tables between them. */
    MAX_GAP = 8
};

struct builtin_search {
    struct vm_description *description;
    struct vm_layout *layout;
    struct reader *reader;
    vm_address interpreter_start;
    bool has_found;
    bool is_seen[VM_MAX_BUILTINS];
};

static bool note_builtin(struct builtin_search *search, vm_address object)
{
    struct vm_layout *layout = search->layout;
    struct reader *reader = search->reader;
    uint8_t id = function_id(reader, layout, object);
    if (object_type_of(reader, layout, object) != OBJECT_FUNCTION || id <= FUNCTION_C || search->is_seen[id])
        return false;
    search->is_seen[id] = true;
    vm_address code = read_u64(reader, member(object, layout->function.c_function));
    layout->builtin_code[id] = (int32_t)(code - search->interpreter_start);
    int32_t opcode = read_u8(reader, read_ref(reader, layout, member(object, layout->function.bytecode)));
    if (opcode >= layout->opcode.first_header + VM_HEADER_OPCODES && opcode < VM_MAX_HANDLERS)
        layout->builtin_of_handler[opcode] = id;
    return true;
}

/* The neighbours include methods and iterators, which no library's table holds. */
static void note_with_neighbours(struct builtin_search *search, vm_address object)
{
    if (!note_builtin(search, object))
        return;
    search->has_found = true;
    for (int gap = 0; object && gap < MAX_GAP;) {
        object = read_ref(search->reader, search->layout, object);
        gap = note_builtin(search, object) ? 0 : gap + 1;
    }
}

static bool is_standard_library(const char *name)
{
    static const char *const roots[] = {"_G",   "bit",  "coroutine", "debug",  "ffi",   "io",    "jit",
                                        "math", "misc", "os",        "string", "table", "thread"};
    size_t length = strcspn(name, ".");
    for (size_t i = 0; i < sizeof roots / sizeof *roots; i++)
        if (strlen(roots[i]) == length && memcmp(roots[i], name, length) == 0)
            return true;
    return false;
}

static bool copy_key(const struct builtin_search *search, vm_address node, char out[NAME_SIZE])
{
    vm_address key = value_as(search->layout, node_key(search->reader, search->layout, node), OBJECT_STRING);
    return string_copy(search->reader, search->layout, key, out, NAME_SIZE);
}

/* `library` is NULL for a builtin that is a module of its own, as table.nkeys is. */
static void note_node(struct builtin_search *search, vm_address node, const char *library)
{
    vm_address function = value_as(search->layout, node_value(search->reader, node), OBJECT_FUNCTION);
    uint8_t id = function ? function_id(search->reader, search->layout, function) : FUNCTION_LUA;
    if (id <= FUNCTION_C)
        return;
    note_with_neighbours(search, function);
    char *name = search->description->builtin_names[id], key[NAME_SIZE], full[2 * NAME_SIZE];
    /* A program may keep a builtin in a global of any name. */
    if (*name || (library && strcmp(library, "_G") == 0) || !copy_key(search, node, key))
        return;
    (void)snprintf(full, sizeof full, "%s%s%s", library ? library : "", library ? "." : "", key);
    memcpy(name, full, strnlen(full, sizeof *search->description->builtin_names - 1));
}

static void search_module(struct builtin_search *search, vm_address node)
{
    uint64_t value = node_value(search->reader, node);
    char name[NAME_SIZE];
    if (!type_is_allocated(type_of_value(search->layout, value)) || !copy_key(search, node, name) ||
        !is_standard_library(name))
        return;
    note_node(search, node, NULL);
    vm_address table = value_as(search->layout, value, OBJECT_TABLE);
    struct table_parts parts = table_parts_of(search->reader, search->layout, table);
    for (uint32_t i = 0; table && i < parts.node_count && i < MAX_NODES; i++)
        note_node(search, table_node(search->layout, &parts, i), name);
}

/* Several builtins share some fallback functions, so those addresses identify none of them. */
static void drop_shared_code(struct vm_layout *layout)
{
    for (int id = 0; id < VM_MAX_BUILTINS; id++) {
        int32_t code = layout->builtin_code[id];
        for (int other = id + 1; code && other < VM_MAX_BUILTINS; other++)
            if (layout->builtin_code[other] == code)
                layout->builtin_code[id] = layout->builtin_code[other] = 0;
    }
}

/* Only coroutine.wrap makes this builtin. Its handler follows coroutine.resume's. */
static void add_wrapped_coroutine(struct vm_description *description)
{
    uint8_t *builtins = description->layout.builtin_of_handler;
    int resume = find_builtin(description, "coroutine.resume");
    for (int opcode = 0; resume && opcode + 1 < VM_MAX_HANDLERS; opcode++)
        if (builtins[opcode] == resume && !builtins[opcode + 1])
            builtins[opcode + 1] = (uint8_t)(resume + 1);
}

bool learn_builtins(struct vm_description *description, struct reader *reader, vm_address interpreter_start,
                    vm_address global)
{
    struct vm_layout *layout = &description->layout;
    struct builtin_search search = {.description = description,
                                    .layout = layout,
                                    .reader = reader,
                                    .interpreter_start = interpreter_start};
    vm_address modules = global_loaded_modules(reader, layout, global);
    struct table_parts parts = table_parts_of(reader, layout, modules);
    for (uint32_t i = 0; modules && i < parts.node_count && i < MAX_NODES; i++)
        search_module(&search, table_node(layout, &parts, i));
    drop_shared_code(layout);
    add_wrapped_coroutine(description);
    return search.has_found;
}
