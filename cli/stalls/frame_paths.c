#include "cli/stalls/frame_paths.h"

static uint32_t child_path(struct frame_paths *paths, uint32_t parent, uint32_t frame)
{
    uint32_t *child = key_table_at(&paths->children, key_of_pair(parent, frame));
    if (!*child) {
        *child = (uint32_t)paths->list.count;
        *ARRAY_PUSH(paths->list) = (struct frame_path){parent, frame};
    }
    return *child;
}

struct node_paths frame_paths_of(struct frame_paths *paths, const struct profile *profile, uint32_t node)
{
    if (!paths->list.count) {
        *ARRAY_PUSH(paths->list) = (struct frame_path){0};
        *ARRAY_PUSH(paths->of_nodes) = (struct node_paths){0};
    }
    while (paths->of_nodes.count <= node) {
        const struct profile_node *next = &profile->nodes.items[paths->of_nodes.count];
        struct node_paths found = paths->of_nodes.items[next->parent];
        found.whole = child_path(paths, found.whole, next->frame);
        if (profile->frames.items[next->frame].kind == CAPTURE_FUNCTION_LUA)
            found.lua = child_path(paths, found.lua, next->frame);
        *ARRAY_PUSH(paths->of_nodes) = found;
    }
    return paths->of_nodes.items[node];
}

void frame_paths_deinit(struct frame_paths *paths)
{
    free(paths->list.items);
    free(paths->of_nodes.items);
    key_table_deinit(&paths->children);
}
