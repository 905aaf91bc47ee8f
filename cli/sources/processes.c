#include "cli/sources/processes.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>

#include "contract/record_owner.h"
#include "contract/session.h"
#include "contract/session_segment.h"
#include "symbolize/process/procfs.h"

enum {
    DEEPEST_ANCESTRY = 4096
};

static pid_t status_number(pid_t pid, const char *name)
{
    return (pid_t)thread_status_number(pid, name, 10);
}

pid_t process_parent(pid_t pid)
{
    return status_number(pid, "PPid:");
}

bool process_runs(pid_t pid)
{
    char state = thread_status_state(&(struct thread_status){.pid = pid, .tid = pid});
    return state && (state != 'Z' || status_number(pid, "Threads:") > 1);
}

bool process_descends_from(pid_t pid, pid_t ancestor)
{
    for (int i = 0; i < DEEPEST_ANCESTRY && pid > 0 && pid != ancestor; i++)
        pid = process_parent(pid);
    return pid == ancestor;
}

static pid_list all_processes(void)
{
    pid_list pids = {0};
    DIR *folder = opendir("/proc");
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0)
            *ARRAY_PUSH(pids) = pid;
    }
    if (folder)
        closedir(folder);
    return pids;
}

pid_list process_family(pid_t ancestor)
{
    pid_list all = all_processes();
    pid_list family = {0};
    *ARRAY_PUSH(family) = ancestor;
    for (size_t i = 0; i < all.count; i++)
        if (all.items[i] != ancestor && process_descends_from(all.items[i], ancestor))
            *ARRAY_PUSH(family) = all.items[i];
    free(all.items);
    return family;
}

pid_t process_from_namespace(uint64_t pid_namespace, pid_t pid)
{
    pid_list all = all_processes();
    pid_t found = 0;
    for (size_t i = all.count; i-- > 0 && !found;)
        if (pid_namespace_of(all.items[i]) == pid_namespace && status_number(all.items[i], "NSpid:") == pid)
            found = all.items[i];
    free(all.items);
    return found;
}

char *process_command(pid_t pid)
{
    char text[PROCESS_MAX_COMMAND];
    FILE *file = process_file_open(pid, "cmdline");
    size_t size = file ? fread(text, 1, sizeof text, file) : 0;
    if (file)
        (void)fclose(file);
    while (size && !text[size - 1])
        size--;
    for (size_t i = 0; i < size; i++)
        if (!text[i])
            text[i] = ' ';
    return copy_bytes(text, size);
}
