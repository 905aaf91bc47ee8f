/* The working directories that a process has had. A chunk's path may be relative to any of them, because the
 * process often changes directory before the chunk is sampled. Async-signal-safe. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

enum {
    DIRECTORY_LOG_SIZE = 8192
};

/* Empty when zeroed. It only grows, so a reader needs no lock. */
struct directory_log {
    _Atomic uint32_t size;
    atomic_flag is_being_written;
    char paths[DIRECTORY_LOG_SIZE]; /* each ends with a NUL */
};

/* Adds this process's working directory, unless it is there already or does not fit. */
void directory_log_add_current(struct directory_log *log);
