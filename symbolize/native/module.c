#include "symbolize/native/module.h"

#include "symbolize/native/debug_file.h"
#include "symbolize/native/demangle.h"
#include "symbolize/native/location.h"
#include "symbolize/native/plt.h"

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
    /* Closed once the symbols are read, so that any number of modules take no descriptors. */
    struct elf_file file;
    bool stays_open, read_symbols;
    struct unwind_entries entries;
    struct symbol_table functions, stubs;
    struct function_name *names;
};

struct native_module *native_module_open(pid_t pid, const struct record_module *record, size_t record_size)
{
    struct native_module *module = allocate(1, sizeof *module);
    char *loaded_as = copy_bytes(record->path, record_size - offsetof(struct record_module, path));
    module->identity = module_identity_of(record);
    module_location_in_process(&module->location, &module->file, pid, loaded_as, record->start,
                               &module->identity);
    free(loaded_as);
    return module;
}

struct native_module *native_module_open_path(const char *path, const struct module_identity *identity)
{
    struct native_module *module = allocate(1, sizeof *module);
    if (identity->build_id_size <= MODULE_MAX_BUILD_ID)
        module->identity = *identity;
    module_location_at_path(&module->location, &module->file, path, &module->identity);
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
    return module_location_name(&module->location);
}

const struct module_identity *native_module_identity(const struct native_module *module)
{
    return &module->identity;
}

bool native_module_found(const struct native_module *module)
{
    return module->location.source != NULL;
}

static bool open_debug_file(const struct native_module *module, struct elf_file *debug)
{
    const struct module_location *location = &module->location;
    return debug_file_open(debug, location->root, location->path, &module->file, &module->identity) ||
           (*location->root && debug_file_open(debug, "", location->path, &module->file, &module->identity));
}

static void read_symbols(struct native_module *module)
{
    struct elf_file debug = {0};
    if (module->read_symbols)
        return;
    module->read_symbols = true;
    if (!symbol_table_read(&module->functions, &module->file, ".symtab") && open_debug_file(module, &debug))
        symbol_table_read(&module->functions, &debug, ".symtab");
    symbol_table_read(&module->functions, &module->file, ".dynsym");
    unwind_entries_read(&module->entries, &module->file);
    symbol_table_sort(&module->functions, &module->entries);
    plt_read(&module->stubs, &module->file, &module->functions);
    symbol_table_sort(&module->stubs, &module->entries);

    if (elf_file_changed(&module->file) || elf_file_changed(&debug))
        forget_symbols(module);
    elf_file_close(&debug);
    if (!module->stays_open)
        elf_file_close(&module->file);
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

static bool keep_file_open(struct native_module *module)
{
    module->stays_open = true;
    return module->file.elf || module_location_reopen(&module->location, &module->file, &module->identity);
}

const uint8_t *native_module_bytes(struct native_module *module, uint64_t address, size_t size)
{
    const uint8_t *bytes = keep_file_open(module) ? elf_file_bytes(&module->file, address, size) : NULL;
    return elf_file_changed(&module->file) ? NULL : bytes;
}

bool native_module_open_dwarf(struct native_module *module, struct elf_file *file)
{
    GElf_Shdr header;
    if (keep_file_open(module) && elf_file_section(&module->file, ".debug_info", &header))
        return module_location_reopen(&module->location, file, &module->identity);
    return open_debug_file(module, file);
}
