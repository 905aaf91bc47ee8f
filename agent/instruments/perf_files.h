/* The two files from which Linux perf learns the names of generated code. Each is created with its first
 * entry and reopened for each later one, so the host can close any descriptor it likes. */
#pragma once

#include <stdint.h>

/* /tmp/perf-PID.map, which `perf report` reads. */
void perf_map_add(const void *code, uint32_t size, const char *name);

/* jit-PID.dump in $JITDUMPDIR or /tmp, which `perf inject --jit` reads. */
void jitdump_add(const void *code, uint32_t size, const char *name);

void perf_files_after_fork(void);
