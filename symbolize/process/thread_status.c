#include "symbolize/process/thread_status.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "symbolize/process/procfs.h"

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
enum thread_activity thread_status_position(const struct thread_status *status, struct thread_position *out)
{
    char text[TEXT_SIZE];
    char *next = text;
    int error = read_text(status, status->position_file, "syscall", text);
    if (error)
        return error == EPERM || error == EACCES ? THREAD_HIDDEN : THREAD_GONE;
    if (!strchr(text, ' '))
        return THREAD_RUNNABLE;
    *out = (struct thread_position){.call.number = strtol(next, &next, 10)};
    for (size_t i = 0; out->call.number >= 0 && i < COUNT_OF(out->call.arguments); i++)
        out->call.arguments[i] = strtoull(next, &next, 16);
    out->sp = strtoull(next, &next, 16);
    out->pc = strtoull(next, &next, 16);
    return out->pc ? THREAD_BLOCKED : THREAD_GONE; /* a zombie has no registers */
}

char thread_status_state(const struct thread_status *status)
{
    char text[TEXT_SIZE];
    const char *name_end = read_text(status, -1, "stat", text) ? NULL : strrchr(text, ')');
    return (char)(name_end && name_end[1] ? name_end[2] : 0);
}

bool thread_status_is_blocked(const struct thread_status *status)
{
    char state = thread_status_state(status);
    return state && strchr("SDTt", state);
}

uint64_t thread_status_number(pid_t tid, const char *name, int base)
{
    char line[TEXT_SIZE];
    FILE *file = process_file_open(tid, "status");
    const char *tab = NULL;
    while (file && !tab && fgets(line, sizeof line, file))
        if (strncmp(line, name, strlen(name)) == 0)
            tab = strrchr(line, '\t');
    if (file)
        (void)fclose(file);
    return tab ? strtoull(tab + 1, NULL, base) : 0;
}

pid_list process_threads(pid_t pid)
{
    char path[32];
    pid_list threads = {0};
    (void)snprintf(path, sizeof path, "/proc/%d/task", pid);
    DIR *folder = opendir(path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (entry->d_name[0] != '.')
            *ARRAY_PUSH(threads) = (pid_t)strtol(entry->d_name, NULL, 10);
    if (folder)
        closedir(folder);
    return threads;
}
