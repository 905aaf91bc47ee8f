#include "symbolize/process/open_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "symbolize/process/procfs.h"

struct path {
    char text[64];
};

static struct path path_of(pid_t tid, uint64_t descriptor)
{
    struct path path;
    (void)snprintf(path.text, sizeof path.text, "/proc/%d/fd/%d", tid, (int)descriptor);
    return path;
}

static FILE *open_details(pid_t tid, uint64_t descriptor)
{
    char name[32];
    (void)snprintf(name, sizeof name, "fdinfo/%d", (int)descriptor);
    return process_file_open(tid, name);
}

/* Returns false unless the line has that label. */
static bool read_number(const char *line, const char *label, int base, long long *out)
{
    const char *at = strstr(line, label);
    if (at)
        *out = strtoll(at + strlen(label), NULL, base);
    return at;
}

struct stat open_file_status(pid_t tid, uint64_t descriptor)
{
    struct path path = path_of(tid, descriptor);
    struct stat status;
    return stat(path.text, &status) == 0 ? status : (struct stat){0};
}

bool open_file_is_of_kind(pid_t tid, uint64_t descriptor, const char *kind)
{
    struct path path = path_of(tid, descriptor);
    char name[32] = "";
    return readlink(path.text, name, sizeof name - 1) > 0 && strstr(name, kind);
}

bool open_file_blocks(pid_t tid, uint64_t descriptor)
{
    FILE *file = open_details(tid, descriptor);
    if (!file)
        return false;
    long long flags = O_NONBLOCK;
    for (char line[128]; fgets(line, sizeof line, file) && !read_number(line, "flags:", 8, &flags);)
        continue;
    (void)fclose(file);
    return !(flags & O_NONBLOCK);
}

/* The kernel names a socket's protocol in an attribute. */
bool open_socket_is_stream(pid_t tid, uint64_t descriptor)
{
    struct path path = path_of(tid, descriptor);
    char protocol[32] = "";
    (void)getxattr(path.text, "system.sockprotoname", protocol, sizeof protocol - 1);
    return strstr(protocol, "TCP") || strstr(protocol, "STREAM");
}

/* The kernel lists the completions since Linux 5.16. */
bool open_ring_lacks_completions(pid_t tid, uint64_t descriptor, uint32_t count)
{
    FILE *file = open_details(tid, descriptor);
    if (!file)
        return false;
    long long ready = count, result = 0;
    bool lacks = false;
    for (char line[256]; fgets(line, sizeof line, file);) {
        if (read_number(line, "CQEs:", 10, &ready))
            lacks = ready < count;
        else if (read_number(line, " res:", 10, &result))
            lacks &= result != 0 && result != -ETIME && result != -ECANCELED;
    }
    (void)fclose(file);
    return lacks;
}
