/* A look at a live process. It is held while its memory is copied, and all the rest is done on the copy. */
#pragma once

#include "cli/heap/look.h"
#include "symbolize/process/close_watch.h"

/* These return NULL on success, or else an error message, which the caller frees. */
char *look_at_process(struct look *look, struct build_catalog *builds, pid_t pid);

/* For a process that its tracer has stopped. It is no error if there is no VM, or none of `least_bytes`. */
char *look_at_ending(struct look *look, struct build_catalog *builds, const struct vm_ending *ending,
                     uint64_t least_bytes);
