#include "symbolize/native/module_set.h"

#include "base/allocate.h"

#include <stdlib.h>
#include <string.h>
#include <uthash.h>

struct module_key {
    struct module_identity identity;
    char path[]; /* as the loader has it */
};

struct missing_module {
    struct native_module *module;
    pid_t last_pid; /* in which its file was looked for */
};

struct module_set_entry {
    struct module_key *key;
    struct native_module *found;
    /* One for each path that it is shown with. One process's failure says nothing of the next, which may
     * still be alive; but a server may start processes without end, so those that fail alike share a module.
     */
    ARRAY(struct missing_module) missing;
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

/* Takes `module` over, and returns it or its like. */
static struct native_module *keep_missing(struct module_set_entry *entry, struct native_module *module,
                                          pid_t pid)
{
    for (size_t i = 0; i < entry->missing.count; i++) {
        struct missing_module *missing = &entry->missing.items[i];
        if (strcmp(native_module_path(missing->module), native_module_path(module)) == 0) {
            native_module_close(module);
            missing->last_pid = pid;
            return missing->module;
        }
    }
    *ARRAY_PUSH(entry->missing) = (struct missing_module){module, pid};
    return module;
}

struct native_module *module_set_open(struct module_set *set, pid_t pid, const struct record_module *record,
                                      size_t record_size)
{
    struct module_set_entry *entry = entry_for(set, record, record_size);
    if (entry->found)
        return entry->found;
    for (size_t i = 0; i < entry->missing.count; i++)
        if (entry->missing.items[i].last_pid == pid)
            return entry->missing.items[i].module;
    struct native_module *module = native_module_open(pid, record, record_size);
    if (!native_module_found(module))
        return keep_missing(entry, module, pid);
    entry->found = module;
    return module;
}

static void entry_free(struct module_set_entry *entry)
{
    native_module_close(entry->found);
    for (size_t i = 0; i < entry->missing.count; i++)
        native_module_close(entry->missing.items[i].module);
    free(entry->missing.items);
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
    return HASH_COUNT(set->entries) > set->kept + SPARE_MODULES;
}

void module_set_sweep(struct module_set *set,
                      bool (*is_in_use)(const struct native_module *module, const void *context),
                      const void *context)
{
    struct module_set_entry *entry = set->entries, *next = NULL;
    HASH_CLEAR(hh, set->entries);
    for (; entry; entry = next) {
        next = entry->hh.next;
        bool stays = entry->found && is_in_use(entry->found, context);
        for (size_t i = 0; i < entry->missing.count; i++)
            stays |= is_in_use(entry->missing.items[i].module, context);
        unsigned key_size = entry->hh.keylen;
        if (stays)
            HASH_ADD_KEYPTR(hh, set->entries, entry->key, key_size, entry);
        else
            entry_free(entry);
    }
    set->kept = HASH_COUNT(set->entries);
}
