/* Finds the source of prototypes, and keeps texts with their outlines.
 *
 * The cache starts small, so that a host that keeps loading new code costs little memory. When an evicted
 * text is needed again, the size limit grows by that text's size. */
#pragma once

#include "symbolize/lua/directory_list.h"
#include "symbolize/lua/outline.h"

enum {
    SOURCE_MAX_FILE_SIZE = 256 << 20,
    SOURCE_REMEMBERED_DROPS = 8192,
    SOURCE_RECENT_FILES = 64,
    SOURCE_EARLIER_MATCHES = 512
};

/* What a text had for a prototype. */
struct earlier_match {
    uint64_t key;
    bool matches;
    struct name name;
};

/* What a path of some process led to. */
struct recent_file {
    uint64_t key, version;
    uint64_t expiry; /* CLOCK_MONOTONIC */
};

/* Empty when zeroed. */
struct source_cache {
    struct source_text *texts;                 /* the least recently used first */
    size_t size, added_room;                   /* in bytes */
    uint64_t dropped[SOURCE_REMEMBERED_DROPS]; /* keys */
    struct recent_file recent[SOURCE_RECENT_FILES];
    struct earlier_match matches[SOURCE_EARLIER_MATCHES];
    uint64_t loads; /* of texts, so far */
};

struct source_match {
    char *path;        /* absolute, or NULL if there is no file; the caller frees it */
    bool matches;      /* the text is the one that the prototype was made from */
    bool is_too_large; /* to be read */
    uint64_t hash;     /* of the text, if it matches */
    struct name name;  /* what the text calls the function, even after a small edit */
};

/* Relative paths are tried from each of `directories`, which are the target's. */
struct source_match source_cache_match(struct source_cache *cache, const struct target_access *target,
                                       struct directory_list *directories, const struct prototype *prototype);
void source_cache_deinit(struct source_cache *cache);
