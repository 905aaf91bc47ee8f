/* Reads /proc. A process may end at any moment, so whatever cannot be read is simply absent. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

/* Opens /proc/PID/NAME. Returns NULL, and sets errno, if it cannot. */
FILE *process_file_open(pid_t pid, const char *name);

/* The absolute path that /proc/PID/NAME links to, or NULL. The caller frees it. */
char *process_link(pid_t pid, const char *name);

/* The number in a file under /proc/sys/kernel, or 0. */
long kernel_setting(const char *name);

struct mapping {
    uint64_t start, end, offset, inode;
    bool is_private, is_writable;
    const char *name; /* a path, which may end in " (deleted)"; or a word in brackets; or empty */
};

/* Lists what a process has mapped, by rising address. */
struct mapping_reader {
    FILE *file;
    char *line;
    size_t capacity;
};

/* If it returns false, errno says why, and the list is empty. */
bool mapping_reader_init(struct mapping_reader *reader, pid_t pid);
/* Returns false at the end. The name lasts until the next call. */
bool mapping_reader_next(struct mapping_reader *reader, struct mapping *out);
void mapping_reader_deinit(struct mapping_reader *reader);
