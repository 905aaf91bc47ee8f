/* A cache of the ids that the writer has defined recently. It grows with reuse: a program that
 * keeps generating new code needs little memory, and one with many recurring stacks gets more.
 * Empty when zeroed. */
#pragma once

#include "cli/support/key_table.h"

struct recent_ids {
    /* When `newer` is full it becomes `older`.
     * What is asked for before the next such turn is carried over. */
    struct key_table newer, older;
    size_t carried;
    unsigned doublings;
};

/* As key_table_at, but a key that has not been asked for in a while is new again.
 * It takes 0.4 MB, and twice as much up to `most_doublings` times. */
uint32_t *recent_ids_at(struct recent_ids *ids, uint64_t key, unsigned most_doublings);

void recent_ids_deinit(struct recent_ids *ids);
