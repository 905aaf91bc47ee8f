#pragma once

#include <link.h>

#include "contract/vm_layout.h"

/* Permanently redirects one module's calls of the imported function `name` to `replacement`, by patching its
 * GOT. No other module is affected. Returns whether the import exists and could be patched. */
bool import_patch(const struct dl_phdr_info *module, const char *name, vm_address replacement);

/* The same for each import for which `choose` returns a nonzero replacement. */
typedef vm_address import_chooser(const char *name, vm_address present, void *context);
bool import_patch_each(const struct dl_phdr_info *module, import_chooser *choose, void *context);

/* For the module that holds `address`. Takes the loader's lock. */
bool import_patch_each_at(vm_address address, import_chooser *choose, void *context);
