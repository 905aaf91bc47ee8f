/* Samples a blocked thread from outside, with the walker that the agent uses. The thread is not stopped or
 * signalled, so no system call of its own ends early. */
#pragma once

#include "cli/decode/decoder.h"
#include "cli/recorder/wall/remote_view.h"
#include "contract/record_owner.h"
#include "contract/record_sample.h"
#include "contract/vm_state.h"

/* One for each process. */
struct outside_walker;

struct outside_walker *outside_walker_create(struct decoder *decoder, pid_t pid, vm_address agent_view);
void outside_walker_destroy(struct outside_walker *outside);

/* Walks from the place where a thread waits, and holds the sample back. Returns false if the process may not
 * be read. */
bool outside_walker_walk(struct outside_walker *outside, vm_address pc, vm_address sp, enum stack_mode mode,
                         struct zone_roots zones);

/* Holds back a sample that only says that the process may not be read. */
void outside_walker_deny(struct outside_walker *outside);

/* Drops the sample, because the thread ran while it was walked. */
void outside_walker_discard(struct outside_walker *outside);

/* Writes the sample to the capture. Returns false if there was no room for it. */
bool outside_walker_keep(struct outside_walker *outside, uint32_t process, uint32_t thread,
                         const struct sample_facts *facts, struct decoded_sample *out);
