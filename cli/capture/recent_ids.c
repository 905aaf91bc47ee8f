#include "cli/capture/recent_ids.h"

enum {
    /* Just under the capacity of a table of 16,384 entries. */
    FIRST_LIMIT = 12000,
    /* If one key in this many was reused before its eviction, others are probably being evicted too early. */
    WORTHWHILE_REUSE = 16
};

static void turn(struct recent_ids *ids)
{
    struct key_table spare = ids->older;
    key_table_clear(&spare);
    ids->older = ids->newer;
    ids->newer = spare;
    ids->carried = 0;
}

uint32_t *recent_ids_at(struct recent_ids *ids, uint64_t key, unsigned most_doublings)
{
    if (ids->newer.count >= (size_t)FIRST_LIMIT << ids->doublings) {
        if (ids->doublings < most_doublings && ids->carried >= ids->newer.count / WORTHWHILE_REUSE)
            ids->doublings++;
        else
            turn(ids);
    }
    uint32_t *id = key_table_at(&ids->newer, key);
    if (!*id) {
        *id = key_table_get(&ids->older, key);
        ids->carried += *id != 0;
    }
    return id;
}

void recent_ids_deinit(struct recent_ids *ids)
{
    key_table_deinit(&ids->newer);
    key_table_deinit(&ids->older);
}
