/* A sanitizer wraps much of libc, and its wrappers are not made for a signal handler that reads all of the
 * program's memory. They would report races and overflows, or crash. */
#pragma once

#include "contract/vm_layout.h"

/* If the host has a sanitizer, binds the imports of the module at `address` straight to libc.
 * Calls the loader. */
void sanitizers_bypass_in(vm_address address);
