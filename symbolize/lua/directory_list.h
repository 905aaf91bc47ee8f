/* The directories and archives against which a process's relative source paths may be resolved. */
#pragma once

#include "base/allocate.h"
#include "symbolize/target/access.h"
#include <stdbool.h>

/* Empty when zeroed. */
struct directory_list {
    ARRAY(char *) paths; /* absolute */
    bool has_programs_own;
};

/* Takes ownership of `path`, which may be NULL. Drops it if it is a duplicate or relative, or the
 * list is full. */
void directory_list_add(struct directory_list *list, char *path);

/* Adds the process's current working directory and ours. The first time, also adds the places that its
 * program resolves paths from: the folder or archive of a LÖVE game, and Neovim's runtime. */
void directory_list_update(struct directory_list *list, const struct target_access *target);

void directory_list_deinit(struct directory_list *list);
