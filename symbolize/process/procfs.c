#include "symbolize/process/procfs.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/allocate.h"

enum {
    PATH_SIZE = 128
};

FILE *process_file_open(pid_t pid, const char *name)
{
    char path[PATH_SIZE];
    (void)snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return fopen(path, "re");
}

char *process_link(pid_t pid, const char *name)
{
    char path[PATH_SIZE];
    char target[PATH_MAX];
    (void)snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    ssize_t size = readlink(path, target, sizeof target);
    return size > 0 && *target == '/' ? copy_bytes(target, (size_t)size) : NULL;
}

long kernel_setting(const char *name)
{
    char path[PATH_SIZE];
    char text[32];
    (void)snprintf(path, sizeof path, "/proc/sys/kernel/%s", name);
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    long value = fgets(text, sizeof text, file) ? strtol(text, NULL, 10) : 0;
    (void)fclose(file);
    return value;
}

bool mapping_reader_init(struct mapping_reader *reader, pid_t pid)
{
    *reader = (struct mapping_reader){.file = process_file_open(pid, "maps")};
    return reader->file != NULL;
}

static const char *next_column(const char *column)
{
    column += strcspn(column, " ");
    return column + strspn(column, " ");
}

/* A line is "START-END PERMISSIONS OFFSET DEVICE INODE NAME". */
bool mapping_reader_next(struct mapping_reader *reader, struct mapping *out)
{
    if (!reader->file || getline(&reader->line, &reader->capacity, reader->file) <= 0)
        return false;
    reader->line[strcspn(reader->line, "\n")] = '\0';
    const char *permissions = next_column(reader->line);
    const char *offset = next_column(permissions);
    const char *inode = next_column(next_column(offset));
    char *dash = NULL;
    out->start = strtoull(reader->line, &dash, 16);
    out->end = *dash ? strtoull(dash + 1, NULL, 16) : 0;
    out->offset = strtoull(offset, NULL, 16);
    out->inode = strtoull(inode, NULL, 10);
    out->is_private = memchr(permissions, 'p', (size_t)(offset - permissions)) != NULL;
    out->is_writable = memchr(permissions, 'w', (size_t)(offset - permissions)) != NULL;
    out->name = next_column(inode);
    return true;
}

void mapping_reader_deinit(struct mapping_reader *reader)
{
    if (reader->file)
        (void)fclose(reader->file);
    free(reader->line);
}
