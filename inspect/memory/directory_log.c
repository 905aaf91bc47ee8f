#include "inspect/memory/directory_log.h"

#include <stdbool.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

void directory_log_add_current(struct directory_log *log)
{
    if (atomic_flag_test_and_set(&log->is_being_written))
        return;
    uint32_t size = log->size;
    char *path = log->paths + size;
    long length = syscall(SYS_getcwd, path, DIRECTORY_LOG_SIZE - size); /* with its NUL */
    bool is_new = length > 0 && *path == '/';
    for (const char *known = log->paths; is_new && known < path; known += strlen(known) + 1)
        is_new = strcmp(known, path) != 0;
    if (is_new)
        log->size = size + (uint32_t)length;
    atomic_flag_clear(&log->is_being_written);
}
