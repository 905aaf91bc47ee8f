/* Stacks of frames without their lines, so that a cause is the same however the profile was loaded. */
#pragma once

#include "cli/profile/profile.h"

/* Path 0 is the empty one. A parent comes before its children. */
struct frame_path {
    uint32_t parent, frame;
};

struct node_paths {
    uint32_t whole;
    uint32_t lua; /* its Lua frames alone */
};

/* Zeroed, it is empty. */
struct frame_paths {
    ARRAY(struct frame_path) list;
    ARRAY(struct node_paths) of_nodes;
    struct key_table children;
};

struct node_paths frame_paths_of(struct frame_paths *paths, const struct profile *profile, uint32_t node);
void frame_paths_deinit(struct frame_paths *paths);
