#include "symbolize/lua/source_read.h"

#include <errno.h>
#include <fcntl.h>
#include <minizip/unzip.h>
#include <sys/stat.h>
#include <unistd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/allocate.h"

/* Finds the regular file that `path` names or leads into. Returns how much of `path` names it, or 0. */
static size_t find_file(const char *path, struct stat *status)
{
    char *start = copy_text(path);
    int error = 0;
    while ((error = stat(start, status) ? errno : 0) == ENOTDIR && strrchr(start, '/'))
        *strrchr(start, '/') = '\0';
    size_t length = strlen(start);
    free(start);
    errno = error || S_ISREG(status->st_mode) ? error : EINVAL;
    return errno ? 0 : length;
}

uint64_t source_version(const char *path)
{
    struct stat status;
    size_t length = find_file(path, &status);
    if (!length)
        return 0;
    uint64_t version[] = {status.st_dev,
                          status.st_ino,
                          (uint64_t)status.st_size,
                          (uint64_t)status.st_ctim.tv_sec,
                          (uint64_t)status.st_ctim.tv_nsec,
                          XXH3_64bits(path + length, strlen(path + length))};
    return XXH3_64bits(version, sizeof version) | 1;
}

static char *failure(int error)
{
    errno = error;
    return NULL;
}

static char *read_member(unzFile archive, const char *name, size_t most, size_t *size)
{
    const int case_sensitive = 1;
    unz_file_info64 info;
    if (unzLocateFile(archive, name, case_sensitive) != UNZ_OK)
        return failure(ENOENT);
    if (unzGetCurrentFileInfo64(archive, &info, NULL, 0, NULL, 0, NULL, 0) != UNZ_OK ||
        unzOpenCurrentFile(archive) != UNZ_OK)
        return failure(EIO);
    if (info.uncompressed_size > most)
        return failure(EFBIG);
    *size = info.uncompressed_size;
    char *text = allocate(*size + 1, 1);
    if (unzReadCurrentFile(archive, text, (unsigned)*size) == (int)*size &&
        unzCloseCurrentFile(archive) == UNZ_OK)
        return text;
    free(text);
    return failure(EIO);
}

static char *read_from_archive(const char *path, size_t archive_length, size_t most, size_t *size)
{
    char *archive_path = copy_bytes(path, archive_length);
    unzFile archive = unzOpen64(archive_path);
    free(archive_path);
    if (!archive)
        return failure(ENOTDIR);
    const char *name = path + archive_length;
    char *text = read_member(archive, name + strspn(name, "/"), most, size);
    int error = errno;
    unzClose(archive);
    errno = error;
    return text;
}

char *source_read(const char *path, size_t most, size_t *size)
{
    struct stat status;
    size_t length = find_file(path, &status);
    if (!length)
        return NULL;
    if (path[length])
        return read_from_archive(path, length, most, size);
    if ((uint64_t)status.st_size > most)
        return failure(EFBIG);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0)
        return NULL;
    char *text = allocate((size_t)status.st_size + 1, 1);
    ssize_t count = read(descriptor, text, (size_t)status.st_size);
    close(descriptor);
    *size = count > 0 ? (size_t)count : 0;
    return text;
}

bool is_zip_archive(const char *path)
{
    struct stat status;
    unzFile archive = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? unzOpen64(path) : NULL;
    if (archive)
        unzClose(archive);
    return archive;
}
