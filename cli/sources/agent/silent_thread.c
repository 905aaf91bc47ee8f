#include "cli/sources/agent/silent_thread.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "symbolize/process/procfs.h"

void silent_thread_name(pid_t pid, pid_t tid, char out[THREAD_NAME_SIZE])
{
    char *path = format_text("/proc/%d/task/%d/comm", pid, tid);
    FILE *file = fopen(path, "re");
    if (!file || !fgets(out, THREAD_NAME_SIZE, file))
        out[0] = '\0';
    out[strcspn(out, "\n")] = '\0';
    if (file)
        (void)fclose(file);
    free(path);
}

bool silent_thread_read(struct silent_thread *out, pid_t pid, pid_t tid, bool is_in_other_namespace)
{
    struct thread_status status;
    struct thread_times times = {0};
    thread_status_init(&status, pid, tid);
    bool is_there = thread_status_times(&status, &times);
    *out = (struct silent_thread){
        .tid = tid, .cpu = times.running, .is_running = thread_status_state(&status) == 'R'};
    thread_status_deinit(&status);
    out->identity.tid =
        is_in_other_namespace ? (uint32_t)thread_status_number(tid, "NSpid:", 10) : (uint32_t)tid;
    silent_thread_name(pid, tid, out->identity.name);
    return is_there;
}

pid_list threads_with_timers(pid_t pid)
{
    static const char start[] = "notify: signal/tid.";
    pid_list tids = {0};
    char line[128];
    FILE *file = process_file_open(pid, "timers");
    while (file && fgets(line, sizeof line, file))
        if (strncmp(line, start, strlen(start)) == 0)
            *ARRAY_PUSH(tids) = (pid_t)strtol(line + strlen(start), NULL, 10);
    if (file)
        (void)fclose(file);
    return tids;
}

static bool has_signal(const struct silent_thread *thread, const char *set, int signal)
{
    return thread_status_number(thread->tid, set, 16) >> (signal - 1) & 1;
}

/* The signal is also blocked while the handler runs, but then none is pending yet. */
enum frame_marker silent_thread_cause(const struct silent_thread *thread, int signal, bool has_timers)
{
    if (has_signal(thread, "SigBlk:", signal) && (!has_timers || has_signal(thread, "SigPnd:", signal)))
        return MARKER_MISSED_BLOCKED;
    bool is_caught = has_signal(thread, "SigCgt:", signal);
    if (!thread_status_number(thread->tid, "Threads:", 10))
        return MARKER_MISSED_OTHER; /* it has just ended */
    if (!is_caught)
        return MARKER_MISSED_HANDLER;
    return has_timers ? MARKER_MISSED_OTHER : MARKER_MISSED_THREAD;
}

bool silent_thread_can_be_adopted(const struct silent_thread *thread)
{
    void *robust_futexes = NULL;
    size_t size = 0;
    return syscall(SYS_get_robust_list, thread->tid, &robust_futexes, &size) == 0 && robust_futexes;
}
