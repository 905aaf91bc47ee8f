/* What naming needs of a target besides its samples: its memory as it is now, and its files as it sees them.
 * process_access() and core_access() make one. It is a plain value, to be copied and kept; once a process has
 * ended, all that is asked of it fails. */
#pragma once

#include <stdio.h>

#include "inspect/memory/reader.h"

/* The file behind a mapping. */
struct mapped_file {
    char *path; /* NULL if no file is mapped there; the caller frees it */
    uint64_t inode;
    bool is_deleted;
    int descriptor; /* of the mapped file itself, even if its path is gone; or -1. The caller closes it. */
};

struct target_access {
    const struct target_methods *methods;
    uint64_t id; /* the same for all accesses to one process, and for no other's */
    void *context;
};

struct target_methods {
    /* A reader that fails beyond `page_limit` pages, unless that is 0. Give it back with close_memory. */
    struct reader *(*open_memory)(const struct target_access *access, size_t page_limit);
    void (*close_memory)(struct reader *reader);
    /* A descriptor of the folder that is the target's "/", or -1. */
    int (*open_root)(const struct target_access *access);
    struct mapped_file (*find_mapped_file)(const struct target_access *access, vm_address address);
    /* Absolute paths, or NULL. The caller frees them. */
    char *(*directory)(const struct target_access *access);
    char *(*executable)(const struct target_access *access);
    /* Its command-line arguments, each ended by a NUL; or NULL. The caller closes it. */
    FILE *(*open_arguments)(const struct target_access *access);
};

/* Opens a regular file for reading, or returns -1 and sets errno, to EINVAL for any other kind. The path is
 * resolved inside the target's root, or as we see it if `access` is NULL.
 *
 * A target chooses these paths, and ljprof may be root. So no device, FIFO or file of the kernel's is ever
 * opened, and neither ".." nor a symbolic link leads out of the target's root. */
int target_open_file(const struct target_access *access, const char *path);

/* A path that opens the same file again, for a library that takes no descriptor. */
struct descriptor_link {
    char path[32];
};
struct descriptor_link descriptor_link(int descriptor);

/* The path by which a file was opened, with no symbolic link in it, or NULL. The caller frees it. */
char *real_path_of(int descriptor);

/* Cuts off the " (deleted)" that the kernel adds to a path, and returns whether it was there. */
bool cut_deleted_mark(char *path);
