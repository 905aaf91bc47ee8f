/* What /proc tells about a thread of another process, without stopping or signalling it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/allocate.h"

struct thread_status {
    pid_t pid, tid;
    int times_file, position_file; /* kept open where the descriptor limit allows */
    int stat_file;                 /* 0 unless it is kept open */
};

/* The kernel updates the first two at context switches. */
struct thread_times {
    uint64_t running; /* nanoseconds */
    uint64_t queued;  /* nanoseconds that it could have run, but had no processor */
    uint64_t turns;   /* times that it was scheduled */
    bool is_estimate; /* there is no schedstat: `running` is coarse, `queued` 0, and a turn counts at its end
                       */
};

struct system_call {
    long number; /* negative: the thread is in none */
    uint64_t arguments[6];
};

/* Where a blocked thread waits. */
struct thread_position {
    struct system_call call;
    uint64_t pc, sp;
};

enum thread_activity {
    THREAD_RUNNABLE,
    THREAD_BLOCKED,
    THREAD_HIDDEN, /* the recorder lacks permission */
    THREAD_GONE
};

void thread_status_init(struct thread_status *status, pid_t pid, pid_t tid);
/* For a caller that reads thread_status_stat often, and the position never. */
void thread_status_init_for_stat(struct thread_status *status, pid_t pid, pid_t tid);
void thread_status_deinit(struct thread_status *status);

struct thread_stat {
    char state; /* the letter that ps shows */
    char name[16];
    int processor;                       /* that it last ran on */
    uint64_t running;                    /* nanoseconds, in steps of a hundredth of a second */
    uint64_t start_time;                 /* in such steps since the boot */
    uint64_t stack_start;                /* of its process; 0 if that may not be read */
    uint64_t command_start, command_end; /* likewise, of the command line */
    bool is_dying;                       /* of a signal; it may be writing a core file */
    bool has_called_exec;                /* since it was made */
    /* The kernel runs it for io_uring or vhost. It has no stack, and a stop would spoil its transfer. */
    bool is_kernel_worker;
};

/* These return false if the thread is gone. */
bool thread_status_stat(const struct thread_status *status, struct thread_stat *out);
bool thread_status_times(const struct thread_status *status, struct thread_times *out);

/* For a blocked thread, gives the place in user space where it will resume. */
enum thread_activity thread_status_position(const struct thread_status *status, struct thread_position *out);

/* Needs no permission to trace. */
bool thread_status_is_blocked(const struct thread_status *status);

/* The letter that ps shows, or 0 if the thread is gone. */
char thread_status_state(const struct thread_status *status);

/* The number on the line of /proc/TID/status that starts with `name`; of several, the last. 0 if absent. */
uint64_t thread_status_number(pid_t tid, const char *name, int base);

typedef ARRAY(pid_t) pid_list;

/* The caller frees the items. */
pid_list process_threads(pid_t pid);
