/* Distinguishes an ELF file from another that has replaced it at the same path. */
#pragma once

#include "contract/record_module.h"

/* Has no padding, and unused bytes are zero, so that it can be hashed and stored as it is. */
struct module_identity {
    uint64_t check; /* as in struct record_module */
    uint32_t checked_size;
    uint32_t build_id_size;
    uint8_t build_id[MODULE_MAX_BUILD_ID];
};

/* A size out of range counts as absent. */
struct module_identity module_identity_of(const struct record_module *record);
