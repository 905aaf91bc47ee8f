#include "cli/profile/late_names.h"

#include <inttypes.h>

struct native_module *open_captured_module(const struct capture_module *record, struct debug_folders *folders)
{
    struct module_identity identity = {.check = record->check, .checked_size = record->checked_size};
    if (record->build_id.size <= sizeof identity.build_id) {
        identity.build_id_size = (uint32_t)record->build_id.size;
        memcpy(identity.build_id, record->build_id.data, record->build_id.size);
    }
    return native_module_open_path(record->path, &identity, folders);
}

static bool is_nameless(const struct capture_function *function)
{
    char ending[32];
    size_t size = (size_t)snprintf(ending, sizeof ending, "+0x%" PRIx64, function->address);
    size_t length = strlen(function->name);
    return function->kind == CAPTURE_FUNCTION_NATIVE && function->module && length > size &&
           strcmp(function->name + length - size, ending) == 0;
}

/* By location, not by function: one unwind entry may hold many symbols, as the interpreter's does. */
static bool name_location(struct catalog *catalog, struct native_module *module,
                          struct capture_location *location)
{
    struct native_function found = native_module_function(module, location->position);
    if (found.nameless)
        return false;
    struct capture_function function = catalog->functions.items[location->function];
    function.flags = function.address == found.start ? function.flags & CAPTURE_FUNCTION_CALLED_FROM_LUA : 0;
    function.address = found.start;
    function.name = found.name;
    function.name_rank = 1;
    location->function = catalog_add(catalog, CAPTURE_FUNCTION, &function);
    return true;
}

size_t name_frames_late(struct catalog *catalog, struct debug_folders *folders)
{
    size_t named = 0, function_count = catalog->functions.count;
    bool *was_nameless = allocate(function_count, sizeof *was_nameless);
    for (size_t id = 1; id < function_count; id++)
        was_nameless[id] = is_nameless(&catalog->functions.items[id]);
    struct native_module **modules = allocate(catalog->modules.count, sizeof(struct native_module *));
    for (size_t id = 1; id < catalog->locations.count; id++) {
        struct capture_location *location = &catalog->locations.items[id];
        if (!was_nameless[location->function])
            continue;
        capture_id module = catalog->functions.items[location->function].module;
        if (!modules[module])
            modules[module] = open_captured_module(&catalog->modules.items[module], folders);
        named += name_location(catalog, modules[module], location);
    }
    for (size_t id = 1; id < catalog->modules.count; id++)
        native_module_close(modules[id]);
    free(modules);
    free(was_nameless);
    return named;
}
