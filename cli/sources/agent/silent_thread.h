/* Finds out from /proc why a thread runs and sends no samples. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "contract/frame.h"
#include "contract/record_owner.h"
#include "symbolize/process/thread_status.h"

struct silent_thread {
    pid_t tid; /* as the recorder numbers it */
    struct record_thread identity;
    uint64_t cpu; /* nanoseconds since it began */
    bool is_running;
};

/* Returns false if the thread is gone. */
bool silent_thread_read(struct silent_thread *out, pid_t pid, pid_t tid, bool is_in_other_namespace);
void silent_thread_name(pid_t pid, pid_t tid, char out[THREAD_NAME_SIZE]);

/* The threads that some timer signals, as far as the kernel tells. The caller frees the items. */
pid_list threads_with_timers(pid_t pid);

/* MARKER_MISSED_OTHER if nothing is wrong with it now. */
enum frame_marker silent_thread_cause(const struct silent_thread *thread, int signal, bool has_timers);

/* The handler needs the thread-local storage that only libc's threads have. */
bool silent_thread_can_be_adopted(const struct silent_thread *thread);
