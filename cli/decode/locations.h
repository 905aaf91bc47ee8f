/* The locations of the current capture, behind a cache. */
#pragma once

#include "cli/decode/vms.h"

/* The entry for `key`. Its id is 0 on a miss, and the caller then fills it in. */
struct cached_location *cached_location(struct decoder *decoder, uint64_t key);

capture_id location_id(struct decoder *decoder, const struct capture_location *location);

/* Of a function that is known by its name alone. */
capture_id named_location(struct decoder *decoder, enum capture_function_kind kind, const char *name,
                          uint32_t flags);
capture_id unknown_location(struct decoder *decoder, uint32_t reason);

/* "" if it is not known. `vm` may be NULL. */
const char *builtin_name(const struct decoded_vm *vm, uint32_t builtin);
capture_id builtin_location(struct decoder *decoder, const struct decoded_vm *vm, uint32_t builtin,
                            uint32_t flags);
