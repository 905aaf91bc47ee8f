#include "symbolize/target/access.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/allocate.h"

enum {
    MAX_LINKS = 40, /* as in the kernel */
    MAX_DEPTH = 128
};

struct descriptor_link descriptor_link(int descriptor)
{
    struct descriptor_link link;
    (void)snprintf(link.path, sizeof link.path, "/proc/self/fd/%d", descriptor);
    return link;
}

/* Files on the kernel's pseudo file systems look regular, but reading them may block or have side effects. */
static bool is_the_kernels(int place)
{
    struct statfs system;
    if (fstatfs(place, &system) != 0)
        return false;
    return system.f_type == PROC_SUPER_MAGIC || system.f_type == SYSFS_MAGIC ||
           system.f_type == DEBUGFS_MAGIC || system.f_type == TRACEFS_MAGIC;
}

/* Takes ownership of an O_PATH descriptor. Reopening through it leaves no race in which to swap the file. */
static int open_if_regular(int place)
{
    if (place < 0)
        return -1;
    struct stat status;
    int descriptor = -1;
    errno = EINVAL;
    if (fstat(place, &status) == 0 && S_ISREG(status.st_mode) && !is_the_kernels(place))
        descriptor = open(descriptor_link(place).path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    close(place);
    return descriptor;
}

/* What openat2 does with RESOLVE_IN_ROOT, which kernels before 5.6 and many sandboxes lack. */
struct path_walk {
    int folders[MAX_DEPTH]; /* from the root to the current one */
    size_t depth;
    char *path, *rest;
    unsigned links;
};

static void climb_to(struct path_walk *walk, size_t depth)
{
    while (walk->depth > depth)
        close(walk->folders[--walk->depth]);
}

static bool follow_link(struct path_walk *walk, const char *name)
{
    char target[PATH_MAX];
    ssize_t size = readlinkat(walk->folders[walk->depth - 1], name, target, sizeof target);
    if (size <= 0 || ++walk->links > MAX_LINKS) {
        errno = errno == EINVAL ? ENOTDIR : errno;
        return false;
    }
    if (*target == '/')
        climb_to(walk, 1);
    char *path =
        format_text("%.*s%s%s", (int)size, target, walk->rest ? "/" : "", walk->rest ? walk->rest : "");
    free(walk->path);
    walk->path = walk->rest = path;
    return true;
}

static bool enter_folder(struct path_walk *walk, const char *name)
{
    if (!strcmp(name, ".."))
        climb_to(walk, walk->depth > 1 ? walk->depth - 1 : 1);
    if (!*name || !strcmp(name, ".") || !strcmp(name, ".."))
        return true;
    if (walk->depth == MAX_DEPTH)
        return false;
    int folder = openat(walk->folders[walk->depth - 1], name, O_PATH | O_NOFOLLOW | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return follow_link(walk, name);
    walk->folders[walk->depth++] = folder;
    return true;
}

/* Takes ownership of `root`, and returns an O_PATH descriptor or -1. */
static int find_under(int root, const char *path)
{
    struct path_walk walk = {.folders = {root}, .depth = 1, .path = copy_text(path)};
    int place = -1;
    for (walk.rest = walk.path;;) {
        const char *name = strsep(&walk.rest, "/");
        if (walk.rest) {
            if (!enter_folder(&walk, name))
                break;
        } else if (!follow_link(&walk, name)) {
            place = openat(walk.folders[walk.depth - 1], *name && strcmp(name, "..") != 0 ? name : ".",
                           O_PATH | O_NOFOLLOW | O_CLOEXEC);
            break;
        }
    }
    climb_to(&walk, 0);
    free(walk.path);
    return place;
}

static int open_own_file(const char *path)
{
    int place = open(path, O_PATH | O_CLOEXEC);
    int descriptor = open_if_regular(place);
    bool lacks_proc = place >= 0 && descriptor < 0 && errno == ENOENT;
    return lacks_proc ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY) : descriptor;
}

int target_open_file(const struct target_access *access, const char *path)
{
    if (!access)
        return open_own_file(path);
    int root = access->methods->open_root(access);
    return root < 0 ? -1 : open_if_regular(find_under(root, path));
}

bool cut_deleted_mark(char *path)
{
    static const char mark[] = " (deleted)";
    size_t length = strlen(path);
    if (length < sizeof mark || strcmp(path + length - strlen(mark), mark) != 0)
        return false;
    path[length - strlen(mark)] = '\0';
    return true;
}

char *real_path_of(int descriptor)
{
    char target[PATH_MAX];
    ssize_t size = readlink(descriptor_link(descriptor).path, target, sizeof target);
    char *path = size > 0 && *target == '/' ? copy_bytes(target, (size_t)size) : NULL;
    if (path)
        cut_deleted_mark(path);
    return path;
}
