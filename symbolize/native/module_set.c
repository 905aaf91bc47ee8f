#include "symbolize/native/module_set.h"

#include "symbolize/memory.h"

#include <stdlib.h>
#include <string.h>
#include <uthash.h>

struct module_key {
    struct module_identity identity;
    /* 0 once the file is found. One process's failure says nothing of the next, which may still be alive. */
    int64_t failed_pid;
    char path[];
};

struct module_set_entry {
    struct module_key *key;
    struct native_module *module;
    UT_hash_handle hh;
};

static struct module_set_entry *find(const struct module_set *set, struct module_key *key, size_t size,
                                     pid_t pid)
{
    struct module_set_entry *entry = NULL;
    key->failed_pid = pid;
    HASH_FIND(hh, set->entries, key, size, entry);
    return entry;
}

struct native_module *module_set_open(struct module_set *set, pid_t pid, const struct record_module *record,
                                      size_t record_size)
{
    size_t path_size = strnlen(record->path, record_size - offsetof(struct record_module, path));
    size_t size = sizeof(struct module_key) + path_size;
    struct module_key *key = allocate(1, size);
    key->identity = module_identity_of(record);
    memcpy(key->path, record->path, path_size);

    struct module_set_entry *entry = find(set, key, size, 0);
    if (!entry)
        entry = find(set, key, size, pid);
    if (entry) {
        free(key);
        return entry->module;
    }
    entry = allocate(1, sizeof *entry);
    entry->key = key;
    entry->module = native_module_open(pid, record, record_size);
    key->failed_pid = native_module_found(entry->module) ? 0 : pid;
    HASH_ADD_KEYPTR(hh, set->entries, key, size, entry);
    return entry->module;
}

void module_set_deinit(struct module_set *set)
{
    struct module_set_entry *entry = set->entries, *next = NULL;
    HASH_CLEAR(hh, set->entries);
    for (; entry; entry = next) {
        next = entry->hh.next;
        native_module_close(entry->module);
        free(entry->key);
        free(entry);
    }
}
