/* Finds the source of prototypes, and keeps the last few texts with their outlines. */
#pragma once

#include <sys/types.h>

#include "symbolize/lua/directory_list.h"
#include "symbolize/lua/outline.h"

enum {
    SOURCE_CACHE_SIZE = 32
};

struct source_text {
    uint64_t key;
    char *text;
    size_t size;
    uint64_t hash; /* XXH3_64bits */
    struct outline outline;
};

/* Empty when zeroed. */
struct source_cache {
    struct source_text texts[SOURCE_CACHE_SIZE];
    size_t next, total_size;
};

struct source_match {
    char *path;       /* absolute, or NULL if there is no file; the caller frees it */
    bool matches;     /* the text is the one that the prototype was made from */
    uint64_t hash;    /* of the text, if it matches */
    struct name name; /* what the text calls the function */
};

/* Relative paths are tried from each of `directories`, which are those of `pid`. */
struct source_match source_cache_match(struct source_cache *cache, pid_t pid,
                                       struct directory_list *directories, const struct prototype *prototype);
void source_cache_deinit(struct source_cache *cache);
