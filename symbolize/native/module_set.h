/* Opens each module once, however many threads and processes define it. */
#pragma once

#include "symbolize/native/module.h"

struct module_set_entry;

/* Empty when zeroed. */
struct module_set {
    struct module_set_entry *entries;
    size_t count, kept; /* of modules: now, and after the last sweep */
};

/* As native_module_open(), but the set owns the module. The same file gives the same pointer. */
struct native_module *module_set_open(struct module_set *set, const struct module_sighting *sighting);
void module_set_deinit(struct module_set *set);

/* Whether enough modules have been opened since the last sweep to make another worthwhile. */
bool module_set_is_crowded(const struct module_set *set);

/* Closes the modules that are not in use. */
void module_set_sweep(struct module_set *set,
                      bool (*is_in_use)(const struct native_module *module, const void *context),
                      const void *context);
