/* What ljprof_get_counters reports:
 * counts since the process began, or the API last started a recording. Async-signal-safe. */
#pragma once

#include <stdint.h>

#include "contract/vm_state.h"

struct ljprof_counters;

void counters_add_sample(enum vm_state state, uint64_t weight);
void counters_add_overruns(uint64_t weight);
void counters_add_lost(uint64_t weight);
void counters_reset(void);
void counters_read(struct ljprof_counters *out);
