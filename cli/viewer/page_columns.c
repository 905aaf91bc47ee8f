/* The page's call tree and samples. */
#include "cli/profile/waits.h"
#include "cli/report/abort_rows.h"
#include "cli/report/paint.h"
#include "cli/viewer/column.h"
#include "cli/viewer/page_data.h"

#include <stdlib.h>

enum column_name {
    NODE_PARENT,
    NODE_FUNCTION,
    NODE_LINE,
    NODE_PAINT,
    STACK_NODE,
    STACK_PAINT,
    GROUP_STACK,
    GROUP_TRACE,
    GROUP_ZONE,
    GROUP_ABORT,
    GROUP_IDLE,
    SAMPLE_TIME,
    SAMPLE_GROUP,
    SAMPLE_THREAD,
    SAMPLE_WEIGHT,
    COLUMN_COUNT
};

static const char *const column_names[COLUMN_COUNT] = {
    "nodeParent", "nodeFunction", "nodeLine",    "nodePaint",    "stackNode",
    "stackPaint", "groupStack",   "groupTrace",  "groupZone",    "groupAbort",
    "groupIdle",  "sampleTime",   "sampleGroup", "sampleThread", "sampleWeight",
};

struct page_columns {
    const struct profile *profile;
    struct column of[COLUMN_COUNT];
    struct key_table stacks, groups;
    struct abort_rows aborts;
};

static void add_nodes(struct column *columns, const struct profile *profile)
{
    uint8_t *paints = paint_nodes(profile);
    for (size_t i = 0; i < profile->nodes.count; i++) {
        column_add(&columns[NODE_PARENT], profile->nodes.items[i].parent);
        column_add(&columns[NODE_FUNCTION], profile->nodes.items[i].frame);
        column_add(&columns[NODE_LINE], profile->nodes.items[i].line);
        column_add(&columns[NODE_PAINT], paints[i]);
    }
    free(paints);
}

static uint32_t stack_index(struct page_columns *page, uint32_t node, enum paint paint)
{
    uint32_t *place = key_table_at(&page->stacks, key_of_pair(node, paint));
    if (!*place) {
        *place = (uint32_t)page->stacks.count;
        column_add(&page->of[STACK_NODE], node);
        column_add(&page->of[STACK_PAINT], paint);
    }
    return *place - 1;
}

static void add_sample(void *context, const struct profile_sample *sample)
{
    struct page_columns *page = context;
    const struct capture_sample *record = sample->record;
    enum paint paint = paint_of_sample(record);
    const struct abort_row *abort = abort_row_of_sample(&page->aborts, record);
    uint64_t abort_number = abort ? (uint64_t)(abort - page->aborts.rows.items) + 1 : 0;
    bool is_idle = is_idle_stack(page->profile, record->stack);
    uint32_t *place = key_table_at(&page->groups, KEY_OF_NUMBERS(sample->node, paint, record->trace,
                                                                 record->zone, abort_number, is_idle));
    if (!*place) {
        *place = (uint32_t)page->groups.count;
        column_add(&page->of[GROUP_STACK], stack_index(page, sample->node, paint));
        column_add(&page->of[GROUP_TRACE], record->trace);
        column_add(&page->of[GROUP_ZONE], record->zone);
        column_add(&page->of[GROUP_ABORT], abort_number);
        column_add(&page->of[GROUP_IDLE], is_idle);
    }
    column_add(&page->of[SAMPLE_TIME], sample->time / 1000);
    column_add(&page->of[SAMPLE_GROUP], *place - 1);
    column_add(&page->of[SAMPLE_THREAD], record->thread);
    column_add(&page->of[SAMPLE_WEIGHT], sample->weight);
}

void page_add_columns(json_t *page, struct profile *profile)
{
    struct page_columns columns = {.profile = profile,
                                   .of = {[NODE_PARENT].differences = true,
                                          [STACK_NODE].differences = true,
                                          [SAMPLE_TIME].differences = true}};
    if (profile->totals.coroutines)
        find_idle_stacks(profile);
    abort_rows_init(&columns.aborts, profile);
    profile_each_sample(profile, add_sample, &columns);
    abort_rows_deinit(&columns.aborts);
    add_nodes(columns.of, profile);
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        json_object_set_new(json_object_get(page, "columns"), column_names[i], column_finish(&columns.of[i]));
    key_table_deinit(&columns.stacks);
    key_table_deinit(&columns.groups);
}
