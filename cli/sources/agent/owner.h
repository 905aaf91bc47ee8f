#pragma once

#include "cli/sources/sink.h"
#include "contract/record_owner.h"

/* Gives a process and a thread their ids in the current capture. `pid` is as the recorder sees it, or 0. */
void owner_define(const struct sink *sink, const struct record_process *its_process,
                  const struct record_thread *its_thread, pid_t pid, struct sample_owner *owner);
