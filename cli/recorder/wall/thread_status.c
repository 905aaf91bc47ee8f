#include "cli/recorder/wall/thread_status.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Descriptors from here on are left to the rest of the recorder. */
enum {
    MOST_KEPT_OPEN = 768,
    TEXT_SIZE = 256
};

static int open_file(const struct thread_status *status, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", status->pid, status->tid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

static int keep_open(const struct thread_status *status, const char *name)
{
    int file = open_file(status, name);
    if (file < MOST_KEPT_OPEN)
        return file;
    close(file);
    return -1;
}

void thread_status_init(struct thread_status *status, pid_t pid, pid_t tid)
{
    *status = (struct thread_status){.pid = pid, .tid = tid};
    status->times_file = keep_open(status, "schedstat");
    status->position_file = keep_open(status, "syscall");
}

void thread_status_deinit(struct thread_status *status)
{
    if (status->times_file >= 0)
        close(status->times_file);
    if (status->position_file >= 0)
        close(status->position_file);
}

/* Returns 0 or an errno. */
static int read_text(const struct thread_status *status, int kept, const char *name, char text[TEXT_SIZE])
{
    int file = kept >= 0 ? kept : open_file(status, name);
    ssize_t length = file >= 0 ? pread(file, text, TEXT_SIZE - 1, 0) : -1;
    int error = length < 0 ? errno : 0;
    if (file >= 0 && kept < 0)
        close(file);
    text[length > 0 ? length : 0] = '\0';
    return error;
}

bool thread_status_times(const struct thread_status *status, struct thread_times *out)
{
    char text[TEXT_SIZE];
    char *next = text;
    if (read_text(status, status->times_file, "schedstat", text))
        return false;
    out->running = strtoull(next, &next, 10);
    out->queued = strtoull(next, &next, 10);
    out->turns = strtoull(next, &next, 10);
    return true;
}

/* The file holds "running", or the call's number and arguments, if any, then the SP and the PC. */
enum thread_activity thread_status_position(const struct thread_status *status, uint64_t *pc, uint64_t *sp)
{
    char text[TEXT_SIZE];
    int error = read_text(status, status->position_file, "syscall", text);
    if (error)
        return error == EPERM || error == EACCES ? THREAD_HIDDEN : THREAD_GONE;
    char *last = strrchr(text, ' ');
    if (!last)
        return THREAD_RUNNABLE;
    *last = '\0';
    const char *before_last = strrchr(text, ' ');
    *pc = strtoull(last + 1, NULL, 16);
    *sp = before_last ? strtoull(before_last + 1, NULL, 16) : 0;
    return *pc ? THREAD_BLOCKED : THREAD_GONE; /* a zombie has no registers */
}

bool thread_status_is_blocked(const struct thread_status *status)
{
    char text[TEXT_SIZE];
    const char *name_end = read_text(status, -1, "stat", text) ? NULL : strrchr(text, ')');
    return name_end && name_end[1] && name_end[2] && strchr("SDTt", name_end[2]);
}
