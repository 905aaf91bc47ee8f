/* What /proc tells of a file that another process has open. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/types.h>

/* All zeroes if it is not open. */
struct stat open_file_status(pid_t tid, uint64_t descriptor);

/* Whether it is open, and /proc's name for it has that text, such as "socket:", near its start. */
bool open_file_is_of_kind(pid_t tid, uint64_t descriptor, const char *kind);

bool open_file_blocks(pid_t tid, uint64_t descriptor);

/* Before Linux 5.15 it is false for every Unix socket. */
bool open_socket_is_stream(pid_t tid, uint64_t descriptor);

/* Whether an io_uring is sure to have fewer than `count` completions, none of them a timeout's. A timeout
 * ends any wait for them. */
bool open_ring_lacks_completions(pid_t tid, uint64_t descriptor, uint32_t count);
