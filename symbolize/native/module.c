#include "symbolize/native/module.h"

#include "symbolize/native/debug_file.h"
#include "symbolize/native/demangle.h"
#include "symbolize/native/dynamic_symbols.h"
#include "symbolize/native/mini_debug_info.h"
#include "symbolize/native/plt.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <uthash.h>

struct function_name {
    uint64_t key; /* the function's start, shifted, and whether it is nameless */
    char *text;
    UT_hash_handle hh;
};

struct native_module {
    struct module_identity identity;
    struct module_location location;
    struct target_access target;   /* where it was first seen; zero if it was opened by its path */
    struct debug_folders *folders; /* may be NULL */
    /* In a target's module, closed once the symbols are read,
     * so that any number of modules take no descriptors. */
    struct elf_file file;
    bool read_symbols, has_symbol_table;
    struct unwind_entries entries;
    struct symbol_table functions, stubs;
    struct function_name *names;
};

static bool is_same_file(const struct module_location *a, const struct module_location *b)
{
    return a->origin == b->origin && a->version == b->version && strcmp(a->path, b->path) == 0;
}

struct native_module *native_module_open(const struct module_sighting *sighting, struct native_module *known)
{
    struct native_module *module = allocate(1, sizeof *module);
    module->identity = module_identity_of(sighting->record);
    module->target = sighting->target;
    module_location_in_target(&module->location, &module->file, sighting, &module->identity);
    if (known && is_same_file(&known->location, &module->location)) {
        native_module_close(module);
        return known;
    }
    if (module->location.origin == MODULE_FROM_MEMORY)
        module_location_read_memory(&module->location, &module->file, sighting, &module->identity);
    return module;
}

struct native_module *native_module_open_path(const char *path, const struct module_identity *identity,
                                              struct debug_folders *folders)
{
    struct native_module *module = allocate(1, sizeof *module);
    module->folders = folders;
    if (identity->build_id_size <= MODULE_MAX_BUILD_ID)
        module->identity = *identity;
    module_location_at_path(&module->location, &module->file, path, &module->identity);
    if (!module->file.elf && folders &&
        debug_folders_open(folders, &module->identity, FILE_WITH_CODE, &module->file))
        module->location.origin = MODULE_FROM_FILE;
    return module;
}

static void forget_symbols(struct native_module *module)
{
    unwind_entries_deinit(&module->entries);
    symbol_table_deinit(&module->functions);
    symbol_table_deinit(&module->stubs);
}

void native_module_close(struct native_module *module)
{
    if (!module)
        return;
    struct function_name *name = module->names, *next = NULL;
    HASH_CLEAR(hh, module->names);
    for (; name; name = next) {
        next = name->hh.next;
        free(name->text);
        free(name);
    }
    forget_symbols(module);
    elf_file_close(&module->file);
    module_location_deinit(&module->location);
    free(module);
}

const char *native_module_path(const struct native_module *module)
{
    return module->location.path;
}

const char *native_module_name(const struct native_module *module)
{
    return module_name_of(module->location.path);
}

const struct module_identity *native_module_identity(const struct native_module *module)
{
    return &module->identity;
}

enum module_origin native_module_origin(const struct native_module *module)
{
    return module->location.origin;
}

static bool open_debug_file(const struct native_module *module, struct elf_file *debug)
{
    const struct module_location *location = &module->location;
    return (module->folders &&
            debug_folders_open(module->folders, &module->identity, FILE_WITH_SYMBOLS, debug)) ||
           (module->target.methods &&
            debug_file_open(debug, &module->target, location, &module->file, &module->identity)) ||
           debug_file_open(debug, NULL, location, &module->file, &module->identity);
}

/* Leaves `debug` open if the table comes from there. */
static bool read_symbol_table(struct native_module *module, struct elf_file *debug)
{
    if (symbol_table_read(&module->functions, &module->file, ".symtab") ||
        (open_debug_file(module, debug) && symbol_table_read(&module->functions, debug, ".symtab")))
        return true;
    elf_file_close(debug);
    return mini_debug_info_open(debug, &module->file) &&
           symbol_table_read(&module->functions, debug, ".symtab");
}

static void read_symbols(struct native_module *module)
{
    struct elf_file debug = {0};
    if (module->read_symbols)
        return;
    module->read_symbols = true;
    module->has_symbol_table = read_symbol_table(module, &debug);
    if (!symbol_table_read(&module->functions, &module->file, ".dynsym"))
        dynamic_symbols_read(&module->functions, &module->file);
    unwind_entries_read(&module->entries, &module->file);
    symbol_table_sort(&module->functions, &module->entries);
    plt_read(&module->stubs, &module->file, &module->functions);
    symbol_table_sort(&module->stubs, &module->entries);

    if (elf_file_changed(&module->file) || elf_file_changed(&debug))
        forget_symbols(module);
    elf_file_close(&debug);
    if (module->target.methods)
        elf_file_close(&module->file);
}

bool native_module_has_symbol_table(struct native_module *module)
{
    read_symbols(module);
    return module->has_symbol_table;
}

/* The text is NULL the first time, for the caller to fill in. */
static char **name_of(struct native_module *module, const struct native_function *function)
{
    uint64_t key = function->start << 1 | function->nameless;
    struct function_name *name = NULL;
    HASH_FIND(hh, module->names, &key, sizeof key, name);
    if (!name) {
        name = allocate(1, sizeof *name);
        name->key = key;
        HASH_ADD(hh, module->names, key, sizeof key, name);
    }
    return &name->text;
}

static struct native_function named(struct native_module *module, const struct symbol *symbol,
                                    const char *suffix)
{
    struct native_function function = {.start = symbol->start, .size = symbol->size};
    char **name = name_of(module, &function);
    if (!*name) {
        char *readable = demangle(symbol->name);
        *name = format_text("%s%s", readable, suffix);
        free(readable);
    }
    function.name = *name;
    return function;
}

static struct native_function nameless(struct native_module *module, uint64_t start, uint64_t size)
{
    struct native_function function = {.start = start, .size = size, .nameless = true};
    char **name = name_of(module, &function);
    if (!*name)
        *name = format_text("%s+0x%" PRIx64, native_module_name(module), start);
    function.name = *name;
    return function;
}

struct native_function native_module_function(struct native_module *module, uint64_t address)
{
    read_symbols(module);
    const struct symbol *symbol = symbol_table_find(&module->functions, address);
    if (symbol)
        return named(module, symbol, "");
    symbol = symbol_table_find(&module->stubs, address);
    if (symbol)
        return named(module, symbol, "@plt");
    const struct unwind_entry *entry = unwind_entries_find(&module->entries, address);
    return entry ? nameless(module, entry->start, entry->size) : nameless(module, address, 0);
}

uint32_t native_module_machine(const struct native_module *module)
{
    return elf_file_machine(&module->file);
}

const uint8_t *native_module_bytes(struct native_module *module, uint64_t address, size_t size)
{
    const uint8_t *bytes = elf_file_bytes(&module->file, address, size);
    return elf_file_changed(&module->file) ? NULL : bytes;
}

bool native_module_open_dwarf(struct native_module *module, struct elf_file *file)
{
    GElf_Shdr header;
    if (!module->file.image && elf_file_section(&module->file, ".debug_info", &header))
        return elf_file_adopt(file, fcntl(module->file.descriptor, F_DUPFD_CLOEXEC, 0));
    return open_debug_file(module, file);
}
