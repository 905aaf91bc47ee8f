/* What the findings share. Each kind looks at a profile,
 * and adds a finding only if the evidence is strong. */
#pragma once

#include "cli/report/rows.h"

struct evidence {
    struct profile *profile;
    json_t *states, *traces;
    json_t *findings;
};

/* Whether the weight's share is above `threshold` by two standard errors. */
bool clearly_above(const struct evidence *evidence, uint64_t weight, double threshold);

/* Takes ownership of `text`. `command` is what to run for details. */
void add_finding(struct evidence *evidence, const char *kind, uint64_t weight, char *text,
                 const char *command);

static inline bool state_is_compiling(uint32_t state)
{
    return state == VM_STATE_RECORD || state == VM_STATE_OPTIMIZE || state == VM_STATE_ASSEMBLE;
}

void find_compiler_costs(struct evidence *evidence);
void find_short_lived_vms(struct evidence *evidence);
