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

/* Returns false if the kernel keeps no such list. */
static bool read_children(pid_t pid, pid_t tid, pid_list *children)
{
    char name[48];
    (void)snprintf(name, sizeof name, "task/%d/children", tid);
    FILE *file = process_file_open(pid, name);
    if (!file)
        return access("/proc/thread-self/children", F_OK) == 0;
    char *word = NULL;
    for (size_t capacity = 0; getdelim(&word, &capacity, ' ', file) > 0;)
        *ARRAY_PUSH(*children) = (pid_t)strtol(word, NULL, 10);
    free(word);
    (void)fclose(file);
    return true;
}

pid_list process_children(pid_t pid, const pid_list *tids)
{
    pid_list children = {0};
    bool are_listed = true;
    for (size_t i = 0; i < tids->count && are_listed; i++)
        are_listed = read_children(pid, tids->items[i], &children);
    pid_list all = are_listed ? (pid_list){0} : all_processes();
    for (size_t i = 0; i < all.count; i++)
        if (process_parent(all.items[i]) == pid)
            *ARRAY_PUSH(children) = all.items[i];
    free(all.items);
    return children;
}

pid_list process_family(pid_t ancestor)
{
    pid_list family = {0};
    *ARRAY_PUSH(family) = ancestor;
    for (size_t next = 0; next < family.count; next++) {
        pid_list tids = process_threads(family.items[next]);
        pid_list children = process_children(family.items[next], &tids);
        for (size_t i = 0; i < children.count; i++)
            *ARRAY_PUSH(family) = children.items[i];
        free(children.items);
        free(tids.items);
    }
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

uint64_t process_agent_start(pid_t pid)
{
    struct mapping_reader reader;
    uint64_t start = 0;
    mapping_reader_init(&reader, pid);
    for (struct mapping mapping; !start && mapping_reader_next(&reader, &mapping);)
        if (strstr(mapping.name, "/libljprof.so"))
            start = mapping.start;
    mapping_reader_deinit(&reader);
    return start;
}
