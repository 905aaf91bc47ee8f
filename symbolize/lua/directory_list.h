/* The directories and archives that a process's relative paths of source may start from. */
#pragma once

#include "base/allocate.h"
#include "symbolize/target/access.h"
#include <stdbool.h>

/* Empty when zeroed. */
struct directory_list {
    ARRAY(char *) paths; /* absolute */
    bool has_programs_own;
};

/* Takes `path` over, which may be NULL. Leaves it out if it is known or relative, or the list is full. */
void directory_list_add(struct directory_list *list, char *path);

/* Adds where the process works now and where we do. The first time, also adds the places that its program
 * resolves paths from: the folder or archive of a LÖVE game, and Neovim's runtime. */
void directory_list_update(struct directory_list *list, const struct target_access *target);

void directory_list_deinit(struct directory_list *list);
