/* Learns from a live VM what the binary does not reveal, for a process in which no scratch VM can be
 * created. These functions only read, validate all that they read, and leave the description unchanged if
 * they learn nothing. */
#pragma once

#include "contract/vm_description.h"
#include "inspect/memory/reader.h"

/* Adds to builtin_code, builtin_of_handler and builtin_names, from the libraries that the VM has opened.
 * Returns false if it has opened none. */
bool learn_builtins(struct vm_description *description, struct reader *reader, vm_address interpreter_start,
                    vm_address global);

/* Whether the build is from before 2020-06, when there were two formats of snapshots. */
bool needs_snapshot_format(const struct vm_description *description);

/* Returns false until the VM has a trace that fits one format and not the other. */
bool learn_snapshot_format(struct vm_description *description, struct reader *reader, vm_address global);
