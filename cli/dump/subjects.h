/* What can be dumped. Both return false if nothing could, having printed the error. */
#pragma once

#include "cli/dump/dump.h"
#include "symbolize/core/core_memory.h"

/* The process, and those of its descendants that have Lua in them. */
bool dump_processes(struct dump *dump, pid_t pid);

bool dump_core(struct dump *dump, const char *path, struct core_search search);
