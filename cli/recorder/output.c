#include "cli/recorder/output.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/allocate.h"
#include "base/clock.h"
#include "cli/capture/format.h"

void output_init(struct output *output, const char *path)
{
    char *folder = path[0] == '/' ? NULL : getcwd(NULL, 0);
    *output = (struct output){.path = folder ? format_text("%s/%s", folder, path) : copy_text(path),
                              .shown = copy_text(path),
                              .descriptor = -1};
    free(folder);
}

void output_close(struct output *output)
{
    if (output->descriptor >= 0)
        close(output->descriptor);
    output->descriptor = -1;
}

void output_deinit(struct output *output)
{
    output_close(output);
    free(output->path);
    free(output->shown);
}

static bool refuse(const struct output *output, const char *cause, struct option_error *error)
{
    return option_error_set(error, "cannot write %s: %s; name another file with -o or LJPROF_OUTPUT",
                            output->shown, cause);
}

static char *folder_of(const char *path)
{
    char *copy = copy_text(path);
    char *folder = copy_text(dirname(copy));
    free(copy);
    return folder;
}

int output_descriptor_named(const char *path)
{
    static const char folder[] = "/dev/fd/";
    if (strcmp(path, "/dev/stdout") == 0)
        return STDOUT_FILENO;
    if (strcmp(path, "/dev/stderr") == 0)
        return STDERR_FILENO;
    if (strncmp(path, folder, strlen(folder)) != 0 || !isdigit((unsigned char)path[strlen(folder)]))
        return -1;
    char *end = NULL;
    long number = strtol(path + strlen(folder), &end, 10);
    return !*end && number <= INT_MAX ? (int)number : -1;
}

bool output_can_use(int descriptor)
{
    int flags = fcntl(descriptor, F_GETFL);
    return flags >= 0 && (flags & O_ACCMODE) != O_RDONLY;
}

static bool holds_other_than_capture(const char *path)
{
    char start[CAPTURE_MAGIC_SIZE];
    int file = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (file < 0)
        return false;
    ssize_t size = pread(file, start, sizeof start, 0);
    close(file);
    return size > 0 && memcmp(start, CAPTURE_MAGIC, (size_t)size) != 0;
}

/* Otherwise two runs with a mistyped output name would destroy the file of that name. */
static bool may_replace_old(const struct output *output, struct option_error *error)
{
    char *old = format_text("%s.old", output->path);
    bool may = !holds_other_than_capture(old);
    free(old);
    return may || refuse(output, "its .old file would be replaced, and that is not a capture", error);
}

/* Decides whether the path is a stream, and refuses what must not be written or moved. */
static bool inspect(struct output *output, struct option_error *error)
{
    struct stat status;
    int descriptor = output_descriptor_named(output->path);
    output->is_stream = descriptor >= 0;
    if (output->is_stream)
        return output_can_use(descriptor) || refuse(output, "that descriptor is not open for writing", error);
    if (lstat(output->path, &status) != 0)
        return errno == ENOENT || refuse(output, strerror(errno), error);
    if (S_ISLNK(status.st_mode))
        return refuse(output, "it is a symbolic link, which ljprof does not follow", error);
    if (S_ISREG(status.st_mode))
        return may_replace_old(output, error);
    if (!S_ISCHR(status.st_mode) && !S_ISFIFO(status.st_mode))
        return refuse(output, S_ISDIR(status.st_mode) ? "it is a folder" : "it is not a file", error);
    output->is_stream = true;
    return status.st_uid == 0 || status.st_uid == geteuid() ||
           refuse(output, "it is a pipe or device of another user's", error);
}

static bool is_being_written(const char *path)
{
    int file = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    bool locked = file >= 0 && flock(file, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    if (file >= 0)
        close(file);
    return locked;
}

/* Keeps two recorders that start together from moving each other's new file. Anyone can hold a lock on a
 * folder, as Tarantool does on its own, so the wait is short. */
static int lock_folder(const char *path)
{
    enum {
        TRIES = 30
    };
    char *name = folder_of(path);
    int folder = open(name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    free(name);
    struct timespec pause = to_timespec(2 * MILLISECOND);
    for (int i = 0; i < TRIES && folder >= 0 && flock(folder, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
         i++)
        nanosleep(&pause, NULL);
    return folder;
}

/* Returns a descriptor, or -1 and errno: EBUSY if another recorder has the file. */
static int create_file(const char *path)
{
    int folder = lock_folder(path);
    char *old = format_text("%s.old", path);
    int file = -1;
    if (is_being_written(path))
        errno = EBUSY;
    else if (access(path, F_OK) != 0 || rename(path, old) == 0)
        file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);
    int cause = errno;
    if (file >= 0)
        flock(file, LOCK_EX);
    if (folder >= 0)
        close(folder);
    free(old);
    errno = cause;
    return file;
}

/* A pipe's reader may be starting at the same time.
 * A blocking open would wait for ever, and outlast Ctrl-C. */
static int open_pipe_or_device(const char *path)
{
    enum {
        TRIES = 300
    };
    struct timespec pause = to_timespec(10 * MILLISECOND);
    int file = -1;
    for (int i = 0; (file = open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK)) < 0 &&
                    errno == ENXIO && i < TRIES;
         i++)
        nanosleep(&pause, NULL);
    if (file >= 0)
        fcntl(file, F_SETFL, 0);
    return file;
}

/* Share the descriptor rather than reopen it, which would overwrite the start of its file. */
static int open_path(const struct output *output)
{
    int descriptor = output_descriptor_named(output->path);
    if (descriptor >= 0)
        return fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    return output->is_stream ? open_pipe_or_device(output->path) : create_file(output->path);
}

static bool refuse_by_errno(const struct output *output, struct option_error *error)
{
    if (errno == ENXIO)
        return refuse(output, "nothing reads from it, so start its reader first", error);
    return refuse(output, errno == EBUSY ? "another ljprof is still recording to it" : strerror(errno),
                  error);
}

bool output_open(struct output *output, struct option_error *error)
{
    if (!inspect(output, error))
        return false;
    output->descriptor = open_path(output);
    return output->descriptor >= 0 || refuse_by_errno(output, error);
}

bool output_hold(struct output *output, struct option_error *error)
{
    if (!inspect(output, error))
        return false;
    char *folder = folder_of(output->path);
    if (output->is_stream || faccessat(AT_FDCWD, folder, W_OK | X_OK, AT_EACCESS) == 0)
        output->descriptor = memfd_create("ljprof", MFD_CLOEXEC);
    output->is_held = output->descriptor >= 0 || refuse_by_errno(output, error);
    free(folder);
    return output->is_held;
}

/* "app.data" and "-7" give "app-7.data". */
static char *with_suffix(const char *path, const char *suffix)
{
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    const char *dot = strrchr(name, '.');
    if (!dot || dot == name)
        dot = strchr(name, '\0');
    return format_text("%.*s%s%s", (int)(dot - path), path, suffix, dot);
}

static void add_suffix(char **path, const char *suffix)
{
    char *longer = with_suffix(*path, suffix);
    free(*path);
    *path = longer;
}

static bool copy_file(int from, int to)
{
    char bytes[16384];
    ssize_t written = 1;
    for (off_t offset = 0; written > 0; offset += written) {
        ssize_t size = pread(from, bytes, sizeof bytes, offset);
        if (size <= 0)
            return size == 0;
        written = write(to, bytes, (size_t)size);
    }
    return false;
}

bool output_release(struct output *output, int pid, struct option_error *error)
{
    if (!inspect(output, error))
        return false;
    int file = open_path(output);
    if (file < 0 && errno == EBUSY) {
        char suffix[16];
        (void)snprintf(suffix, sizeof suffix, ".%d", pid);
        add_suffix(&output->path, suffix);
        add_suffix(&output->shown, suffix);
        if (!inspect(output, error))
            return false;
        file = open_path(output);
    }
    bool moved =
        file >= 0 && copy_file(output->descriptor, file) && dup3(file, output->descriptor, O_CLOEXEC) >= 0;
    output->is_held = !moved;
    if (!moved)
        refuse_by_errno(output, error);
    if (file >= 0)
        close(file);
    return moved;
}

char *output_put_aside(struct output *output, uint64_t start_unix_nanoseconds, struct option_error *error)
{
    time_t seconds = (time_t)(start_unix_nanoseconds / SECOND);
    struct tm parts;
    char stamp[40];
    size_t length = strftime(stamp, sizeof stamp, "-%Y%m%dT%H%M%S", gmtime_r(&seconds, &parts));
    (void)snprintf(stamp + length, sizeof stamp - length, ".%03uZ",
                   (unsigned)(start_unix_nanoseconds % SECOND / MILLISECOND));
    char *path = with_suffix(output->path, stamp);
    if (rename(output->path, path) == 0)
        return path;
    option_error_set(error, "cannot rename %s to %s: %s", output->shown, path, strerror(errno));
    free(path);
    return NULL;
}
