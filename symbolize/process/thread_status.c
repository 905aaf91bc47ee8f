#include "symbolize/process/thread_status.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "symbolize/process/procfs.h"

/* Descriptors from here on are left to the rest of the recorder. */
enum {
    MOST_KEPT_OPEN = 768,
    TEXT_SIZE = 1024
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

void thread_status_init_for_stat(struct thread_status *status, pid_t pid, pid_t tid)
{
    *status = (struct thread_status){.pid = pid, .tid = tid, .position_file = -1};
    status->times_file = keep_open(status, "schedstat");
    status->stat_file = keep_open(status, "stat");
}

void thread_status_deinit(struct thread_status *status)
{
    if (status->stat_file > 0)
        close(status->stat_file);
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

/* The fields are numbered as in proc(5). The name may hold any character. */
bool thread_status_stat(const struct thread_status *status, struct thread_stat *out)
{
    enum {
        STATE = 3,
        FLAGS = 9,
        USER_TIME = 14,
        SYSTEM_TIME = 15,
        START_TIME = 22,
        STACK_START = 28,
        PROCESSOR = 39,
        COMMAND_START = 48,
        COMMAND_END = 49,
        /* Among the flags. */
        PF_IO_WORKER = 0x10,
        PF_FORKNOEXEC = 0x40,
        PF_SIGNALED = 0x400,
        PF_USER_WORKER = 0x4000
    };
    char text[TEXT_SIZE];
    read_text(status, status->stat_file > 0 ? status->stat_file : -1, "stat", text);
    const char *name = strchr(text, '(');
    char *next = strrchr(text, ')');
    if (!name || !next || next < name || !next[1] || !next[2])
        return false;
    *out = (struct thread_stat){.state = next[2]};
    size_t length = (size_t)(next - name - 1);
    memcpy(out->name, name + 1, length < sizeof out->name ? length : sizeof out->name - 1);
    uint64_t fields[COMMAND_END + 1] = {0};
    next += 3;
    for (int field = STATE + 1; field <= COMMAND_END; field++)
        fields[field] = strtoull(next, &next, 10);
    out->is_dying = fields[FLAGS] & PF_SIGNALED;
    out->has_called_exec = !(fields[FLAGS] & PF_FORKNOEXEC);
    out->is_kernel_worker = fields[FLAGS] & (PF_IO_WORKER | PF_USER_WORKER);
    out->command_start = fields[COMMAND_START];
    out->command_end = fields[COMMAND_END];
    out->running = (fields[USER_TIME] + fields[SYSTEM_TIME]) * (SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
    out->start_time = fields[START_TIME];
    out->stack_start = fields[STACK_START];
    out->processor = (int)fields[PROCESSOR];
    return true;
}

static bool estimate_times(const struct thread_status *status, struct thread_times *out)
{
    struct thread_stat stat;
    if (!thread_status_stat(status, &stat))
        return false;
    *out =
        (struct thread_times){.is_estimate = true,
                              .running = stat.running,
                              .turns = thread_status_number(status->tid, "voluntary_ctxt_switches:", 10) +
                                       thread_status_number(status->tid, "nonvoluntary_ctxt_switches:", 10)};
    return true;
}

bool thread_status_times(const struct thread_status *status, struct thread_times *out)
{
    char text[TEXT_SIZE];
    char *next = text;
    if (read_text(status, status->times_file, "schedstat", text))
        return estimate_times(status, out);
    *out = (struct thread_times){.running = strtoull(next, &next, 10)};
    out->queued = strtoull(next, &next, 10);
    out->turns = strtoull(next, &next, 10);
    return out->turns || estimate_times(status, out); /* some kernels have the file, with only zeroes */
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
    struct thread_stat stat = {0};
    thread_status_stat(status, &stat);
    return stat.state;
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
