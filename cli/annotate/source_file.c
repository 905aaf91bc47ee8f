#include "cli/annotate/source_file.h"

#include "cli/terminal/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    TAB_WIDTH = 4,
    LARGEST_SOURCE = 64 << 20
};

struct content {
    char *bytes; /* NULL if the file could not be read */
    size_t size;
    struct timespec written;
    const char *failure;
};

static struct content read_content(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return (struct content){.failure = strerror(errno)};
    /* The path comes from a capture, and may name anything. */
    if (!S_ISREG(status.st_mode) || status.st_size > LARGEST_SOURCE)
        return (struct content){.failure = "it is not a regular file of at most 64 MB"};
    FILE *stream = fopen(path, "rbe");
    if (!stream)
        return (struct content){.failure = strerror(errno)};
    struct content content = {.bytes = allocate((size_t)status.st_size + 1, 1), .written = status.st_mtim};
    content.size = fread(content.bytes, 1, (size_t)status.st_size, stream);
    fclose(stream);
    return content;
}

static void add_line(struct source_file *file, const char *bytes, size_t size)
{
    char *spaced = allocate(size + 1, TAB_WIDTH);
    size_t length = 0, characters = 0;
    for (size_t i = 0; i < size; i++) {
        spaced[length++] = bytes[i] == '\t' ? ' ' : bytes[i];
        characters += (bytes[i] & 0xc0) != 0x80;
        for (; bytes[i] == '\t' && characters % TAB_WIDTH; characters++)
            spaced[length++] = ' ';
    }
    *ARRAY_PUSH(file->lines) = printable_text(spaced, length);
    free(spaced);
}

static bool is_line_end(char character)
{
    return character == '\n' || character == '\r';
}

/* Counts lines as Lua does: each of LF, CR, CR LF and LF CR ends one. */
static void split_lines(struct source_file *file, const char *bytes, size_t size)
{
    static const char byte_order_mark[] = {'\xef', '\xbb', '\xbf'};
    bool has_mark = size >= sizeof byte_order_mark && !memcmp(bytes, byte_order_mark, sizeof byte_order_mark);
    for (size_t start = has_mark ? sizeof byte_order_mark : 0, end = start; start < size; start = ++end) {
        while (end < size && !is_line_end(bytes[end]))
            end++;
        add_line(file, bytes + start, end - start);
        if (end + 1 < size && is_line_end(bytes[end + 1]) && bytes[end + 1] != bytes[end])
            end++;
    }
}

static void set_problem(struct source_file *file, const char *path, const char *failure,
                        const char *otherwise)
{
    char *name = printable_text(path, strlen(path));
    file->problem =
        failure ? format_text("cannot read %s: %s", name, failure) : format_text("%s %s", name, otherwise);
    free(name);
}

static bool take_if_same(struct source_file *file, struct content content, uint64_t hash)
{
    bool same = content.bytes && XXH3_64bits(content.bytes, content.size) == hash;
    if (same)
        split_lines(file, content.bytes, content.size);
    free(content.bytes);
    return same;
}

void source_file_init(struct source_file *file, const struct catalog *catalog,
                      const struct capture_function *function)
{
    const struct capture_source *source = &catalog->sources.items[function->source];
    const char *loaded_as = function->file;
    *file = (struct source_file){0};
    if (source->text.size) {
        split_lines(file, (const char *)source->text.data, source->text.size);
    } else if (!source->hash && !function->line && !function->last_line) {
        set_problem(
            file, loaded_as, NULL,
            "ran as stripped bytecode, which has no lines: load its source, or compile it with luajit -bg");
    } else if (!source->path.size || !source->hash) {
        set_problem(file, loaded_as, NULL,
                    "had no source that matched the running code when it was profiled");
    } else {
        const char *path = (const char *)source->path.data;
        struct content content = read_content(path);
        if (!take_if_same(file, content, source->hash) &&
            !take_if_same(file, read_content(loaded_as), source->hash))
            set_problem(file, path, content.failure, "has changed since it was profiled");
    }
}

void source_file_init_native(struct source_file *file, const char *path, struct timespec built)
{
    *file = (struct source_file){0};
    struct content content = read_content(path);
    bool newer = content.written.tv_sec != built.tv_sec ? content.written.tv_sec > built.tv_sec
                                                        : content.written.tv_nsec > built.tv_nsec;
    if (!content.bytes || newer)
        set_problem(file, path, content.failure, "has changed since it was compiled");
    else
        split_lines(file, content.bytes, content.size);
    free(content.bytes);
}

void source_file_deinit(struct source_file *file)
{
    for (size_t i = 0; i < file->lines.count; i++)
        free(file->lines.items[i]);
    free(file->lines.items);
    free(file->problem);
}

const char *source_file_line(const struct source_file *file, uint32_t line)
{
    return line >= 1 && line <= file->lines.count ? file->lines.items[line - 1] : NULL;
}
