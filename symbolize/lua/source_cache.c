#include "symbolize/lua/source_cache.h"

#include <stdlib.h>
#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "symbolize/lua/chunk_name.h"
#include "symbolize/lua/source_read.h"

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
    uint64_t key = source_version(path);
    struct source_text *source = key ? find(cache, key) : NULL;
    size_t size = 0;
    char *text = key && !source ? source_read(path, MAX_FILE_SIZE, &size) : NULL;
    return text ? keep(cache, key, text, size) : source;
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

static void match_relative_file(struct source_cache *cache, pid_t pid, struct directory_list *directories,
                                const struct prototype *prototype, struct source_match *match)
{
    const char *path = chunk_path(prototype->chunk_name);
    while (!strncmp(path, "./", 2))
        path += 2;
    bool is_up_to_date = false;
    for (size_t i = 0; !match->matches; i++) {
        if (i == directories->paths.count && !is_up_to_date) {
            directory_list_update(directories, pid);
            is_up_to_date = true;
        }
        if (i == directories->paths.count)
            break;
        const char *directory = directories->paths.items[i];
        match_file(cache, pid, format_text("%s/%s", directory[1] ? directory : "", path), prototype, match);
    }
}

struct source_match source_cache_match(struct source_cache *cache, pid_t pid,
                                       struct directory_list *directories, const struct prototype *prototype)
{
    struct source_match match = {0};
    const char *path = chunk_path(prototype->chunk_name);

    if (path && *path == '/') {
        match_file(cache, pid, copy_text(path), prototype, &match);
    } else if (path) {
        match_relative_file(cache, pid, directories, prototype, &match);
    } else if (chunk_name_is_source(prototype->chunk_name)) {
        size_t size = prototype->chunk_name_size;
        uint64_t key = XXH3_64bits(prototype->chunk_name, size);
        struct source_text *source = find(cache, key);
        match_text(source ? source : keep(cache, key, copy_bytes(prototype->chunk_name, size), size),
                   prototype, &match);
    }
    return match;
}
