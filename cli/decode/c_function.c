#include "cli/decode/c_function.h"

#include "cli/decode/name_rank.h"

static void tell_of_missing_file(struct decoder *decoder, struct native_module *module)
{
    enum module_origin origin = native_module_origin(module);
    const char *path = native_module_path(module);
    if (origin == MODULE_FROM_FILE || *path != '/' || native_module_has_symbol_table(module))
        return;
    char *text =
        format_text("%s was deleted or replaced after it was loaded, or may not be read, so %s. %s", path,
                    origin == MODULE_FROM_MEMORY ? "only its exported functions have names"
                                                 : "its code is shown by address",
                    native_module_identity(module)->build_id_size
                        ? "To name the rest, give the reader a copy of it with --debug-dir"
                        : "To name the rest, keep it in place while you record");
    capture_write(decoder->writer, &(struct capture_notice){CAPTURE_WARNING, text});
    free(text);
}

static capture_id module_id(struct decoder *decoder, struct decoded_module *module)
{
    if (!is_written(decoder, module->written)) {
        const struct module_identity *identity = native_module_identity(module->native);
        struct capture_module record = {.path = native_module_path(module->native),
                                        .build_id = {identity->build_id, identity->build_id_size},
                                        .holds_vm = module->holds_vm,
                                        .check = identity->check,
                                        .checked_size = identity->checked_size};
        module->written = written_now(decoder, capture_write(decoder->writer, &record));
        tell_of_missing_file(decoder, module->native);
    }
    return module->written.id;
}

static struct c_function *find_c_function(struct decoder *decoder, uint64_t key)
{
    struct c_function *found;
    HASH_FIND(hh, decoder->c_functions, &key, sizeof key, found);
    return found;
}

uint64_t key_of_address(const struct decoded_module *module, uint64_t address)
{
    return KEY_OF_NUMBERS((uintptr_t)module->native, address);
}

/* Two builds of a library with no build id may look the same to the capture,
 * and differ only in their names. */
static uint64_t variant_of(const struct decoded_module *module, struct native_function function)
{
    bool is_certain = native_module_identity(module->native)->build_id_size || function.nameless;
    return is_certain ? 0 : key_of_text(function.name, 0);
}

capture_id native_function_write(struct decoder *decoder, struct decoded_module *module,
                                 struct native_function function, uint32_t closure)
{
    const struct c_function *called =
        find_c_function(decoder, key_of_address(module, function.start) + closure);
    struct capture_function record = {.kind = CAPTURE_FUNCTION_NATIVE,
                                      .module = module_id(decoder, module),
                                      .variant = closure + variant_of(module, function),
                                      .address = function.start,
                                      .name = function.name};
    if (called)
        record.flags = CAPTURE_FUNCTION_CALLED_FROM_LUA;
    else if (function.nameless && module->holds_vm)
        record.flags = CAPTURE_FUNCTION_VM_INTERNAL;
    if (called && *called->lua_name.text) {
        record.name = called->lua_name.text;
        record.name_rank = NAME_FROM_HEAP;
    }
    return capture_write(decoder->writer, &record);
}

static struct c_function *add_c_function(struct decoder *decoder, struct decoded_module *module,
                                         struct native_function function, uint32_t closure)
{
    struct c_function *called = allocate(1, sizeof *called);
    *called = (struct c_function){.key = key_of_address(module, function.start) + closure,
                                  .closure = closure,
                                  .module = *module,
                                  .function = function};
    called->function.name = copy_text(function.name);
    HASH_ADD(hh, decoder->c_functions, key, sizeof called->key, called);
    native_function_write(decoder, module, function, closure);
    return called;
}

struct c_function *c_function_note(struct decoder *decoder, struct decoded_module *module, uint32_t entry)
{
    struct c_function *called = find_c_function(decoder, key_of_address(module, entry));
    if (called)
        return called;
    struct native_function function = native_module_function(module->native, entry);
    called = find_c_function(decoder, key_of_address(module, function.start));
    return called ? called : add_c_function(decoder, module, function, 0);
}

/* Closures that are made for each call, such as iterators, soon count as their function. */
struct c_function *c_function_note_closure(struct decoder *decoder, struct decoded_module *module,
                                           struct c_function *function, uint32_t closure)
{
    enum {
        MAX_CLOSURES = 64
    };
    struct c_function *known = find_c_function(decoder, function->key + closure);
    if (known || function->closure_count == MAX_CLOSURES)
        return known ? known : function;
    function->closure_count++;
    struct c_function *added = add_c_function(decoder, module, function->function, closure);
    added->without_closure = function;
    return added;
}

void c_function_rename(struct decoder *decoder, struct c_function *function, const struct name *name)
{
    function->lua_name = *name;
    if (decoder->writer)
        native_function_write(decoder, &function->module, function->function, function->closure);
}

void c_functions_sweep(struct decoder *decoder, const struct key_table *modules)
{
    struct c_function *function = decoder->c_functions, *next = NULL;
    HASH_CLEAR(hh, decoder->c_functions);
    for (; function; function = next) {
        next = function->hh.next;
        if (modules && key_table_get(modules, (uintptr_t)function->module.native)) {
            HASH_ADD(hh, decoder->c_functions, key, sizeof function->key, function);
        } else {
            free((void *)function->function.name);
            free(function);
        }
    }
}
