#pragma once

#include <link.h>

#include "contract/vm_layout.h"

/* Sends the calls that one module makes to the imported function `name` to `replacement`, for good.
 * No other module is affected. Returns whether there was such an import and it could be changed. */
bool import_patch(const struct dl_phdr_info *module, const char *name, vm_address replacement);

/* The same for each import for which `choose` returns a replacement, and not 0. */
typedef vm_address import_chooser(const char *name, vm_address present, void *context);
bool import_patch_each(const struct dl_phdr_info *module, import_chooser *choose, void *context);

/* For the module that holds `address`. Takes the loader's lock. */
bool import_patch_each_at(vm_address address, import_chooser *choose, void *context);
