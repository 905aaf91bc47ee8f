/* The ids of what the writer has defined lately, in memory that follows how much of it is used again.
 * A program that makes new code without end needs little; one with many recurring stacks gets more.
 * Zeroed, it is empty. */
#pragma once

#include "cli/support/key_table.h"

struct recent_ids {
    /* When `newer` is full it becomes `older`. What is asked for before the next such turn is carried over.
     */
    struct key_table newer, older;
    size_t carried;
    unsigned doublings;
};

/* As key_table_at, but a key that has not been asked for in a while is new again.
 * It takes 0.4 MB, and twice as much up to `most_doublings` times. */
uint32_t *recent_ids_at(struct recent_ids *ids, uint64_t key, unsigned most_doublings);

void recent_ids_deinit(struct recent_ids *ids);
