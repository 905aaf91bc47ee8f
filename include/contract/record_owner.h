/* The records that identify a ring's owner. Every lease starts with a RECORD_PROCESS and a RECORD_THREAD. */
#pragma once

#include <stdint.h>

enum {
    PROCESS_MAX_COMMAND = 1024,
    THREAD_NAME_SIZE = 16
};

struct record_process {
    uint64_t birth;         /* CLOCK_MONOTONIC at the fork or exec; with the pid, it tells processes apart */
    uint64_t pid_namespace; /* the inode of the namespace that numbers the ids, or 0 */
    uint64_t cpu_at_start;  /* its CPU clock when it joined this recording */
    uint32_t epoch;
    uint32_t pid, parent;
    char command[PROCESS_MAX_COMMAND]; /* the arguments, separated by spaces; ends with a NUL */
};

/* Where in the process the agent keeps a thread's zones. */
struct zone_roots {
    uint64_t thread_zones;
    uint64_t vm_directory; /* the address of a pointer to it, which is NULL at first */
};

/* Sent again when the name changes. */
struct record_thread {
    uint64_t birth;
    uint32_t tid;
    uint32_t epoch; /* of the recording that the ring was leased for */
    char name[THREAD_NAME_SIZE];
    struct zone_roots zone_roots;
};
