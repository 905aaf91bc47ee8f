/* The whole analysis of one VM's heap: from its memory to named paths with their bytes. */
#pragma once

#include "contract/vm_description.h"
#include "symbolize/heap/census.h"
#include "symbolize/lua/source_cache.h"

/* A step of a path, as people see it. */
struct heap_path {
    uint32_t parent; /* comes before it; 0 for a root */
    char *name;      /* "[*]", "items", "upvalue carts"; of a function, with no place: "M.add" */
    bool is_function;
    uint64_t variant; /* of a function */
    char *file;       /* where it is defined, or NULL */
    uint32_t line;
    struct heap_amounts own;
    uint64_t count, entries, shared_count; /* as in struct step */
    uint32_t other_holder;
};

struct heap_paths {
    ARRAY(struct heap_path) paths; /* the first stands for none */
    uint64_t collector_bytes;      /* the VM's own count */
    uint64_t counted_bytes;        /* the sum of the paths' */
    uint64_t damage_count;
};

/* Where to look for the source, which names functions. Start from zeroes and a target. */
struct heap_sources {
    struct target_access target;
    struct source_cache cache;
    struct directory_list directories;
};

void heap_sources_deinit(struct heap_sources *sources);

/* `sources` and `show_progress` may be NULL. */
void heap_paths_find(struct heap_paths *out, struct vm_heap *heap, const struct vm_description *description,
                     struct heap_sources *sources,
                     void (*show_progress)(const char *activity, double fraction));
void heap_paths_deinit(struct heap_paths *paths);

/* The VM's own count minus the sum of the paths, or 0 if the difference is negligible. */
int64_t heap_paths_missed_bytes(const struct heap_paths *paths);
