#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Reads the hexadecimal number of one line of a /proc/PID/status file. */
bool proc_status_read(const char *path, const char *name, uint64_t *out);
