#include "symbolize/native/module_set.h"

#include "base/allocate.h"

#include <stdlib.h>
#include <string.h>
#include <uthash.h>

struct module_key {
    struct module_identity identity;
    char path[]; /* as the loader has it */
};

struct module_set_entry {
    struct module_key *key;
    /* The latest is last. There are several if a file with no build id was replaced, or if a file could be
     * found for one process but not for another. */
    ARRAY(struct native_module *) modules;
    UT_hash_handle hh;
};

static struct module_set_entry *entry_for(struct module_set *set, const struct record_module *record,
                                          size_t record_size)
{
    size_t path_size = strnlen(record->path, record_size - offsetof(struct record_module, path));
    size_t size = sizeof(struct module_key) + path_size;
    struct module_key *key = allocate(1, size);
    key->identity = module_identity_of(record);
    memcpy(key->path, record->path, path_size);

    struct module_set_entry *entry = NULL;
    HASH_FIND(hh, set->entries, key, size, entry);
    if (entry) {
        free(key);
        return entry;
    }
    entry = allocate(1, sizeof *entry);
    entry->key = key;
    HASH_ADD_KEYPTR(hh, set->entries, key, size, entry);
    return entry;
}

/* A server may start any number of processes, so those whose file is missing share one module. */
static struct native_module *missing_alike(const struct module_set_entry *entry,
                                           const struct native_module *module)
{
    for (size_t i = 0; native_module_origin(module) == MODULE_MISSING && i < entry->modules.count; i++) {
        struct native_module *other = entry->modules.items[i];
        if (native_module_origin(other) == MODULE_MISSING &&
            strcmp(native_module_path(other), native_module_path(module)) == 0)
            return other;
    }
    return NULL;
}

static struct native_module *latest_found(const struct module_set_entry *entry)
{
    for (size_t i = entry->modules.count; i--;)
        if (native_module_origin(entry->modules.items[i]) != MODULE_MISSING)
            return entry->modules.items[i];
    return NULL;
}

struct native_module *module_set_open(struct module_set *set, const struct module_sighting *sighting)
{
    struct module_set_entry *entry = entry_for(set, sighting->record, sighting->size);
    struct native_module *known = latest_found(entry);
    /* Without a build id, an equal key may still be another file. */
    if (known && entry->key->identity.build_id_size)
        return known;
    struct native_module *module = native_module_open(sighting, known);
    struct native_module *alike = missing_alike(entry, module);
    if (alike) {
        native_module_close(module);
        return alike;
    }
    if (module != known) {
        *ARRAY_PUSH(entry->modules) = module;
        set->count++;
    }
    return module;
}

static void entry_free(struct module_set_entry *entry)
{
    for (size_t i = 0; i < entry->modules.count; i++)
        native_module_close(entry->modules.items[i]);
    free(entry->modules.items);
    free(entry->key);
    free(entry);
}

void module_set_deinit(struct module_set *set)
{
    struct module_set_entry *entry = set->entries, *next = NULL;
    HASH_CLEAR(hh, set->entries);
    for (; entry; entry = next) {
        next = entry->hh.next;
        entry_free(entry);
    }
}

bool module_set_is_crowded(const struct module_set *set)
{
    enum {
        SPARE_MODULES = 128
    };
    return set->count > set->kept + SPARE_MODULES;
}

void module_set_sweep(struct module_set *set,
                      bool (*is_in_use)(const struct native_module *module, const void *context),
                      const void *context)
{
    struct module_set_entry *entry = set->entries, *next = NULL;
    HASH_CLEAR(hh, set->entries);
    for (; entry; entry = next) {
        next = entry->hh.next;
        size_t kept = 0;
        for (size_t i = 0; i < entry->modules.count; i++) {
            if (is_in_use(entry->modules.items[i], context))
                entry->modules.items[kept++] = entry->modules.items[i];
            else
                native_module_close(entry->modules.items[i]);
        }
        set->count -= entry->modules.count - kept;
        entry->modules.count = kept;
        unsigned key_size = entry->hh.keylen;
        if (kept)
            HASH_ADD_KEYPTR(hh, set->entries, entry->key, key_size, entry);
        else
            entry_free(entry);
    }
    set->kept = set->count;
}
