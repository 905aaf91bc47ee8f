#include "symbolize/lua/source_cache.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <uthash.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/clock.h"
#include "symbolize/lua/chunk_name.h"
#include "symbolize/lua/source_read.h"

enum {
    FIRST_ROOM = 512 << 10,
    FEWEST_TEXTS = 8, /* that are kept whatever their size */
    MAX_ROOM = 1 << 30,
    RECENT_MILLISECONDS = 50
};

struct source_text {
    uint64_t key;
    char *text;
    size_t size;   /* with its outline */
    uint64_t hash; /* XXH3_64bits */
    struct outline outline;
    UT_hash_handle hh;
};

static void drop_oldest(struct source_cache *cache)
{
    struct source_text *source = cache->texts;
    HASH_DEL(cache->texts, source); /* NOLINT(clang-analyzer-unix.Malloc): it moves the head */
    cache->dropped[source->key % SOURCE_REMEMBERED_DROPS] = source->key;
    cache->size -= source->size;
    outline_deinit(&source->outline);
    free(source->text);
    free(source);
}

void source_cache_deinit(struct source_cache *cache)
{
    while (cache->texts)
        drop_oldest(cache);
}

static struct source_text *find(struct source_cache *cache, uint64_t key)
{
    struct source_text *source;
    HASH_FIND(hh, cache->texts, &key, sizeof key, source);
    if (source && source->hh.next) {
        HASH_DEL(cache->texts, source);
        HASH_ADD(hh, cache->texts, key, sizeof key, source);
    }
    return source;
}

static struct source_text *keep(struct source_cache *cache, uint64_t key, char *text, size_t size)
{
    struct source_text *source = allocate(1, sizeof *source);
    *source = (struct source_text){.key = key, .text = text, .hash = XXH3_64bits(text, size)};
    outline_init(&source->outline, text, *text == BYTECODE_MARK ? 0 : size);
    source->size =
        sizeof *source + size + source->outline.functions.capacity * sizeof *source->outline.functions.items;
    cache->loads++;
    if (cache->dropped[key % SOURCE_REMEMBERED_DROPS] == key && cache->added_room < MAX_ROOM)
        cache->added_room += source->size;
    cache->size += source->size;
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): dropping moves the head */
    while (HASH_COUNT(cache->texts) >= FEWEST_TEXTS && cache->size > FIRST_ROOM + cache->added_room)
        drop_oldest(cache);
    HASH_ADD(hh, cache->texts, key, sizeof key, source); /* NOLINT(clang-analyzer-unix.Malloc): the same */
    return source;
}

/* Returns NULL and sets errno if it cannot. */
static struct source_text *load_file(struct source_cache *cache, const struct target_access *target,
                                     const char *path)
{
    struct opened_source file;
    if (!source_open(&file, target, path))
        return NULL;
    struct source_text *source = find(cache, file.version);
    size_t size = 0;
    char *text = source ? NULL : source_content(&file, SOURCE_MAX_FILE_SIZE, &size);
    source_close(&file);
    return text ? keep(cache, file.version, text, size) : source;
}

/* Each worker of a server sends the same prototypes. */
static const struct earlier_match *find_in_text(struct source_cache *cache, struct source_text *source,
                                                const struct prototype *prototype)
{
    uint64_t key = XXH3_64bits(
        (uint64_t[]){source->hash, prototype->identity, prototype->shape.flags & PROTOTYPE_VARARG},
        3 * sizeof(uint64_t));
    struct earlier_match *match = &cache->matches[key % SOURCE_EARLIER_MATCHES];
    if (match->key != key)
        match->matches = outline_find(&source->outline, prototype, &match->name);
    match->key = key;
    return match;
}

static void match_text(struct source_cache *cache, struct source_text *source,
                       const struct prototype *prototype, struct source_match *match)
{
    const struct earlier_match *found = find_in_text(cache, source, prototype);
    match->matches = found->matches;
    if (match->matches || !*match->name.text)
        match->name = found->name;
    match->hash = match->matches && !prototype_is_stripped(prototype) ? source->hash : 0;
}

static struct recent_file *recent_file(struct source_cache *cache, const struct target_access *target,
                                       const char *path)
{
    uint64_t key = XXH3_64bits_withSeed(path, strlen(path), target ? target->id : 0);
    struct recent_file *file = &cache->recent[key % SOURCE_RECENT_FILES];
    if (file->key != key)
        *file = (struct recent_file){.key = key};
    return file;
}

/* Opening a file under another process's root takes two system calls for each folder. The text that was there
 * a moment ago will do, if the function is in it. Returns NULL if there is no text. */
static struct source_text *match_path(struct source_cache *cache, const struct target_access *target,
                                      const char *path, const struct prototype *prototype,
                                      struct source_match *match)
{
    struct recent_file *recent = recent_file(cache, target, path);
    uint64_t now = monotonic_now();
    struct source_text *source = now < recent->expiry ? find(cache, recent->version) : NULL;
    struct source_match earlier = *match;
    if (source)
        match_text(cache, source, prototype, &earlier);
    if (source && earlier.matches) {
        *match = earlier;
        return source;
    }
    source = load_file(cache, target, path);
    /* The process may have ended, or changed its root since. */
    if (!source && errno != EFBIG)
        source = load_file(cache, NULL, path);
    match->is_too_large |= !source && errno == EFBIG;
    if (!source)
        return NULL;
    match_text(cache, source, prototype, match);
    recent->version = source->key;
    recent->expiry = now + RECENT_MILLISECONDS * MILLISECOND;
    return source;
}

/* Takes ownership of `path`, which is absolute. */
static void match_file(struct source_cache *cache, const struct target_access *target, char *path,
                       const struct prototype *prototype, struct source_match *match)
{
    const struct source_text *source = match_path(cache, target, path, prototype, match);
    if (source && (match->matches || !match->path)) {
        free(match->path);
        match->path = path;
    } else {
        free(path);
    }
}

static void match_relative_file(struct source_cache *cache, const struct target_access *target,
                                struct directory_list *directories, const struct prototype *prototype,
                                struct source_match *match)
{
    const char *path = chunk_path(prototype->chunk_name);
    while (!strncmp(path, "./", 2))
        path += 2;
    bool is_up_to_date = false;
    for (size_t i = 0; !match->matches; i++) {
        if (i == directories->paths.count && !is_up_to_date) {
            directory_list_update(directories, target);
            is_up_to_date = true;
        }
        if (i == directories->paths.count)
            break;
        const char *directory = directories->paths.items[i];
        match_file(cache, target, format_text("%s/%s", directory[1] ? directory : "", path), prototype,
                   match);
    }
}

struct source_match source_cache_match(struct source_cache *cache, const struct target_access *target,
                                       struct directory_list *directories, const struct prototype *prototype)
{
    struct source_match match = {0};
    const char *path = chunk_path(prototype->chunk_name);

    if (path && *path == '/') {
        match_file(cache, target, copy_text(path), prototype, &match);
    } else if (path) {
        match_relative_file(cache, target, directories, prototype, &match);
    } else if (chunk_name_is_source(prototype->chunk_name)) {
        size_t size = prototype->chunk_name_size;
        uint64_t key = XXH3_64bits(prototype->chunk_name, size);
        struct source_text *source = find(cache, key);
        match_text(cache, source ? source : keep(cache, key, copy_bytes(prototype->chunk_name, size), size),
                   prototype, &match);
    }
    return match;
}
