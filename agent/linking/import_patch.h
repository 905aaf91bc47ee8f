#pragma once

#include <link.h>

#include "contract/vm_layout.h"

/* Sends the calls that one module makes to the imported function `name` to `replacement`, for good.
 * No other module is affected. Returns whether there was such an import and it could be changed. */
bool import_patch(const struct dl_phdr_info *module, const char *name, vm_address replacement);
