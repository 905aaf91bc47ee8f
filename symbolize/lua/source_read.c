#include "symbolize/lua/source_read.h"

#include <errno.h>
#include <minizip/unzip.h>
#include <sys/stat.h>
#include <unistd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/allocate.h"

bool source_open(struct opened_source *source, const struct target_access *target, const char *path)
{
    char *start = copy_text(path);
    int descriptor = -1;
    while ((descriptor = target_open_file(target, start)) < 0 && errno == ENOTDIR && strrchr(start, '/'))
        *strrchr(start, '/') = '\0';
    const char *member = path + strlen(start);
    free(start);
    if (descriptor < 0)
        return false;
    struct stat status = {0};
    fstat(descriptor, &status);
    uint64_t version[] = {status.st_dev,
                          status.st_ino,
                          (uint64_t)status.st_size,
                          (uint64_t)status.st_ctim.tv_sec,
                          (uint64_t)status.st_ctim.tv_nsec,
                          XXH3_64bits(member, strlen(member))};
    *source = (struct opened_source){descriptor, member, (uint64_t)status.st_size,
                                     XXH3_64bits(version, sizeof version)};
    return true;
}

void source_close(struct opened_source *source)
{
    close(source->descriptor);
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

static char *read_from_archive(const struct opened_source *source, size_t most, size_t *size)
{
    unzFile archive = unzOpen64(descriptor_link(source->descriptor).path);
    if (!archive)
        return failure(ENOTDIR);
    char *text = read_member(archive, source->member + strspn(source->member, "/"), most, size);
    int error = errno;
    unzClose(archive);
    errno = error;
    return text;
}

char *source_content(const struct opened_source *source, size_t most, size_t *size)
{
    if (*source->member)
        return read_from_archive(source, most, size);
    if (source->size > most)
        return failure(EFBIG);
    char *text = allocate(source->size + 1, 1);
    ssize_t count = pread(source->descriptor, text, source->size, 0);
    *size = count > 0 ? (size_t)count : 0;
    return text;
}

char *source_read(const char *path, size_t most, size_t *size)
{
    struct opened_source source;
    if (!source_open(&source, NULL, path))
        return NULL;
    char *text = source_content(&source, most, size);
    source_close(&source);
    return text;
}

bool is_zip_archive(const struct opened_source *source)
{
    unzFile archive = *source->member ? NULL : unzOpen64(descriptor_link(source->descriptor).path);
    if (archive)
        unzClose(archive);
    return archive;
}

bool holds_source(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || S_ISDIR(status.st_mode))
        return access(path, X_OK) == 0;
    struct opened_source source;
    if (!source_open(&source, NULL, path))
        return false;
    bool is_archive = is_zip_archive(&source);
    source_close(&source);
    errno = 0;
    return is_archive;
}
