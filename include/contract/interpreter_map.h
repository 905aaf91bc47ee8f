/* What the registers mean at each instruction of LuaJIT's interpreter. The recorder works it out from the
 * machine code, and the agent only looks it up. */
#pragma once

#include "contract/vm_description.h"

struct interpreter_rule {
    uint8_t bytes[8];
};

struct interpreter_map {
    uint8_t rule_at[VM_MAX_INTERPRETER_SIZE];
    struct interpreter_rule rules[256];
};
