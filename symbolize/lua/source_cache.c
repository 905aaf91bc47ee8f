#include "symbolize/lua/source_cache.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "symbolize/lua/chunk_name.h"
#include "symbolize/process/procfs.h"

enum {
    MAX_FILE_SIZE = 8 << 20,
    MAX_TOTAL_SIZE = 16 << 20
};

static void forget(struct source_cache *cache, struct source_text *source)
{
    cache->total_size -= source->size;
    outline_deinit(&source->outline);
    free(source->text);
    *source = (struct source_text){0};
}

void source_cache_deinit(struct source_cache *cache)
{
    for (size_t i = 0; i < SOURCE_CACHE_SIZE; i++)
        forget(cache, &cache->texts[i]);
}

static struct source_text *find(struct source_cache *cache, uint64_t key)
{
    for (size_t i = 0; i < SOURCE_CACHE_SIZE; i++) {
        if (cache->texts[i].text && cache->texts[i].key == key)
            return &cache->texts[i];
    }
    return NULL;
}

static struct source_text *keep(struct source_cache *cache, uint64_t key, char *text, size_t size)
{
    if (cache->total_size + size > MAX_TOTAL_SIZE)
        source_cache_deinit(cache);
    struct source_text *source = &cache->texts[cache->next++ % SOURCE_CACHE_SIZE];
    forget(cache, source);
    *source = (struct source_text){.key = key, .text = text, .size = size, .hash = XXH3_64bits(text, size)};
    cache->total_size += size;
    outline_init(&source->outline, text, *text == BYTECODE_MARK ? 0 : size);
    return source;
}

static struct source_text *load_file(struct source_cache *cache, const char *path)
{
    struct stat status;
    if (stat(path, &status) || !S_ISREG(status.st_mode) || !status.st_size || status.st_size > MAX_FILE_SIZE)
        return NULL;
    uint64_t version[] = {status.st_dev, status.st_ino, (uint64_t)status.st_size,
                          (uint64_t)status.st_ctim.tv_sec, (uint64_t)status.st_ctim.tv_nsec};
    uint64_t key = XXH3_64bits(version, sizeof version);
    struct source_text *source = find(cache, key);
    int descriptor = source ? -1 : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0)
        return source;
    char *text = allocate((size_t)status.st_size + 1, 1);
    ssize_t size = read(descriptor, text, (size_t)status.st_size);
    close(descriptor);
    return keep(cache, key, text, size > 0 ? (size_t)size : 0);
}

static void match_text(struct source_text *source, const struct prototype *prototype,
                       struct source_match *match)
{
    match->matches = outline_find(&source->outline, prototype, &match->name);
    match->hash = match->matches && !prototype_is_stripped(prototype) ? source->hash : 0;
}

/* Takes `path`, which is absolute. */
static void match_file(struct source_cache *cache, pid_t pid, char *path, const struct prototype *prototype,
                       struct source_match *match)
{
    char *in_container = format_text("/proc/%d/root%s", (int)pid, path);
    struct source_text *source = load_file(cache, in_container);
    free(in_container);
    if (!source)
        source = load_file(cache, path);
    if (source)
        match_text(source, prototype, match);
    if (source && (match->matches || !match->path)) {
        free(match->path);
        match->path = path;
    } else {
        free(path);
    }
}

/* Neovim has modules built in as bytecode, and installs their source under its prefix. */
static char *runtime_directory_of(pid_t pid)
{
    static const char program[] = "/bin/nvim";
    char *path = process_link(pid, "exe");
    const char *end = path ? strstr(path, program) : NULL;
    char *directory = end ? format_text("%.*s/share/nvim/runtime/lua", (int)(end - path), path) : NULL;
    free(path);
    return directory;
}

static void match_relative_file(struct source_cache *cache, pid_t pid, const char *first_directory,
                                const struct prototype *prototype, struct source_match *match)
{
    const char *path = chunk_path(prototype);
    while (!strncmp(path, "./", 2))
        path += 2;
    char *theirs = process_link(pid, "cwd");
    char *ours = getcwd(NULL, 0);
    char *runtime = runtime_directory_of(pid);
    const char *directories[] = {theirs, first_directory, ours, runtime};
    const char *tried = "";
    for (size_t i = 0; i < COUNT_OF(directories) && !match->matches; i++) {
        if (!directories[i] || !strcmp(directories[i], tried))
            continue;
        tried = directories[i];
        match_file(cache, pid, format_text("%s/%s", tried[1] ? tried : "", path), prototype, match);
    }
    free(theirs);
    free(ours);
    free(runtime);
}

struct source_match source_cache_match(struct source_cache *cache, pid_t pid, const char *first_directory,
                                       const struct prototype *prototype)
{
    struct source_match match = {0};
    const char *path = chunk_path(prototype);

    if (path && *path == '/') {
        match_file(cache, pid, copy_text(path), prototype, &match);
    } else if (path) {
        match_relative_file(cache, pid, first_directory, prototype, &match);
    } else if (chunk_name_is_source(prototype)) {
        size_t size = prototype->chunk_name_size;
        uint64_t key = XXH3_64bits(prototype->chunk_name, size);
        struct source_text *source = find(cache, key);
        match_text(source ? source : keep(cache, key, copy_bytes(prototype->chunk_name, size), size),
                   prototype, &match);
    }
    return match;
}
