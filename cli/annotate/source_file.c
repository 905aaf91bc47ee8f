#include "cli/annotate/source_file.h"

#include "cli/terminal/text.h"
#include "symbolize/lua/outline.h"
#include "symbolize/lua/source_read.h"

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
    const char *failure;
};

static struct content read_content(const char *path)
{
    struct content content = {0};
    content.bytes = source_read(path, LARGEST_SOURCE, &content.size);
    /* The path comes from a capture, and may name anything. */
    if (!content.bytes)
        content.failure =
            errno == EFBIG || errno == EINVAL ? "it is not a regular file of at most 64 MB" : strerror(errno);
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

/* For a file that the recorder did not find. Every recorded function of that file must match the text, and
 * there must be at least one. */
static bool fits_bytecode(struct content content, const struct catalog *catalog,
                          const struct capture_function *wanted)
{
    struct outline outline;
    outline_init(&outline, content.bytes, content.size);
    bool has_function = false, fits = true;
    for (size_t i = 1; fits && i < catalog->bytecodes.count; i++) {
        const struct capture_bytecode *code = &catalog->bytecodes.items[i];
        const struct capture_function *function = &catalog->functions.items[code->function];
        if (!code->facts.size || function->source != wanted->source ||
            strcmp(function->file, wanted->file) != 0)
            continue;
        fact_list facts = {.items = (void *)copy_bytes(code->facts.data, code->facts.size),
                           .count = code->facts.size / sizeof *facts.items};
        fits = outline_has_facts(&outline, (struct line_range){function->line, function->last_line}, &facts);
        has_function = true;
        free(facts.items);
    }
    outline_deinit(&outline);
    return has_function && fits;
}

struct search {
    struct source_file *file;
    const struct catalog *catalog;
    const struct capture_function *function;
    const char *failure; /* of the last path that was tried, or NULL if its text was another */
};

static bool take_if_same(struct search *search, const char *path)
{
    uint64_t hash = search->catalog->sources.items[search->function->source].hash;
    struct content content = read_content(path);
    bool same = content.bytes && (hash ? XXH3_64bits(content.bytes, content.size) == hash
                                       : fits_bytecode(content, search->catalog, search->function));
    if (same)
        split_lines(search->file, content.bytes, content.size);
    search->failure = content.failure;
    free(content.bytes);
    return same;
}

/* A checkout has other parent folders than the server had, so drop the path's leading folders one by one. */
static bool take_from_below(struct search *search, const char *root, const char *path)
{
    bool found = false;
    for (const char *rest = path; rest && !found; rest = strchr(rest, '/')) {
        rest += strspn(rest, "/");
        char *candidate = format_text("%s/%s", root, rest);
        found = take_if_same(search, candidate);
        free(candidate);
    }
    return found;
}

static void find_file(struct search *search, const text_list *roots)
{
    const struct capture_source *source = &search->catalog->sources.items[search->function->source];
    const char *loaded_as = search->function->file;
    const char *path = source->path.size ? (const char *)source->path.data : loaded_as;
    bool found = take_if_same(search, path);
    const char *failure = search->failure;
    found = found || take_if_same(search, loaded_as);
    for (size_t i = 0; i < roots->count && !found; i++)
        found = take_from_below(search, roots->items[i], path);
    if (!found && source->hash)
        set_problem(search->file, path, failure, "has changed since it was profiled");
    else if (!found)
        set_problem(
            search->file, loaded_as, NULL,
            "had no source that matched the running code when it was profiled: if you have it, give its "
            "folder with --source-path");
}

void source_file_init(struct source_file *file, const struct profile *profile,
                      const struct capture_function *function)
{
    const struct capture_source *source = &profile->catalog.sources.items[function->source];
    *file = (struct source_file){0};
    if (source->text.size)
        split_lines(file, (const char *)source->text.data, source->text.size);
    else if (!source->hash && !function->line && !function->last_line)
        set_problem(
            file, function->file, NULL,
            "ran as stripped bytecode, which has no lines: load its source, or compile it with luajit -bg");
    else
        find_file(&(struct search){file, &profile->catalog, function, NULL},
                  &profile->selection.source_paths);
}

void source_file_init_native(struct source_file *file, const char *path, struct timespec built)
{
    *file = (struct source_file){0};
    struct content content = read_content(path);
    struct stat status = {0};
    bool newer = stat(path, &status) != 0 ||
                 (status.st_mtim.tv_sec != built.tv_sec ? status.st_mtim.tv_sec > built.tv_sec
                                                        : status.st_mtim.tv_nsec > built.tv_nsec);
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
