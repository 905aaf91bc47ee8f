/* What each stall spent its time in, and which stalls have the same cause. */
#include "cli/stalls/steps.h"

/* A stall is "firmly" in a path that has this share of it. A bare majority may be chance. */
static const double FIRM_SHARE = 0.7;
/* A finding needs this much work in one stall, or this many stalls. */
#define LONE_FINDING (50 * MILLISECOND)
enum {
    REPEATED_FINDING = 3,
    /* A path is unusual if it has this many times more weight inside the stalls than outside. */
    UNUSUAL_FACTOR = 10,
};

/* The weight of one node in one stall. */
struct share {
    uint32_t stall, node;
    uint64_t weight;
};

struct path_facts {
    uint64_t scratch;
    uint64_t inside, outside; /* of the stalls that stand out */
    uint32_t passing, ending; /* how many of those are firmly in it; and in none of its children */
};

struct weighing {
    struct stalls *stalls;
    ARRAY(struct share) shares;
    struct key_table share_index;
    ARRAY(uint64_t) outside; /* by node */
    struct path_facts *paths;
    uint32_t *outlines; /* by stall: the outline that has most of it */
};

static void weigh_sample(void *context, const struct profile_sample *sample)
{
    struct weighing *weighing = context;
    struct stalls *stalls = weighing->stalls;
    const struct selection *selection = &stalls->profile->selection;
    struct stall *stall = stall_of_sample(stalls, sample);
    while (weighing->outside.count <= sample->node)
        *ARRAY_PUSH(weighing->outside) = 0;
    if ((!stall || !stall->stands_out) && can_be_in_stall(stalls, sample->record))
        weighing->outside.items[sample->node] += sample->weight;
    if (!stall)
        return;
    /* A sample may carry weight from before the stall. */
    uint64_t most = (sample->time > stall->start ? sample->time - stall->start : 0) / stalls->period + 1;
    uint64_t weight = sample->weight < most ? sample->weight : most;
    stall->weight += weight;
    stall->blocked_weight += sample->record->flags & CAPTURE_SAMPLE_OFF_CPU ? weight : 0;
    stall->gc_weight += sample->record->state == VM_STATE_GC ? weight : 0;
    stall->selected_weight += sample->is_selected ? weight : 0;
    if (sample->time >= selection->from && (!selection->to || sample->time < selection->to))
        stall->weight_in_range += weight;
    uint32_t index = (uint32_t)(stall - stalls->all.items);
    struct share *share =
        KEYED_ITEM(&weighing->share_index, weighing->shares, key_of_pair(index, sample->node));
    *share = (struct share){index, sample->node, share->weight + weight};
}

/* Causes are told apart by their Lua functions. Only a stack with none goes by its native ones. */
static uint32_t path_of(const struct weighing *weighing, uint32_t node, bool as_outline)
{
    struct node_paths paths = frame_paths_of(&weighing->stalls->paths, weighing->stalls->profile, node);
    return as_outline && paths.lua ? paths.lua : paths.whole;
}

/* The longest path that has more than `part` of the weight of `count` shares. `part` is at least a half. */
static uint32_t dominant_path(struct weighing *weighing, const struct share *shares, size_t count,
                              double part, bool as_outline)
{
    const struct frame_path *list = weighing->stalls->paths.list.items;
    double least = part * (double)weighing->stalls->all.items[shares->stall].weight;
    uint32_t longest = 0;
    for (size_t i = 0; i < count; i++) {
        for (uint32_t path = path_of(weighing, shares[i].node, as_outline); path; path = list[path].parent) {
            weighing->paths[path].scratch += shares[i].weight;
            if ((double)weighing->paths[path].scratch > least && path > longest)
                longest = path;
        }
    }
    for (size_t i = 0; i < count; i++)
        for (uint32_t path = path_of(weighing, shares[i].node, as_outline); weighing->paths[path].scratch;
             path = list[path].parent)
            weighing->paths[path].scratch = 0;
    return longest;
}

static int compare_shares(const void *left, const void *right)
{
    const struct share *a = left, *b = right;
    return (a->stall > b->stall) - (a->stall < b->stall);
}

static uint64_t work_in(const struct stalls *stalls, const struct stall *stall)
{
    return stall->weight * stalls->period;
}

static bool was_not_running(const struct stalls *stalls, const struct stall *stall)
{
    uint64_t work = work_in(stalls, stall);
    if (!stall->stands_out || stall->length <= 2 * stalls->resolution)
        return false;
    return 2 * work < stall->length && work < series_of_stall(stalls, stall)->threshold;
}

static void find_paths(struct weighing *weighing)
{
    struct stalls *stalls = weighing->stalls;
    frame_paths_of(&stalls->paths, stalls->profile, (uint32_t)stalls->profile->nodes.count - 1);
    struct path_facts *paths = weighing->paths = allocate(stalls->paths.list.count, sizeof *paths);
    struct share *shares = weighing->shares.items;
    if (weighing->shares.count)
        qsort(shares, weighing->shares.count, sizeof *shares, compare_shares);
    for (size_t first = 0, end = 0; first < weighing->shares.count; first = end) {
        struct stall *stall = &stalls->all.items[shares[first].stall];
        bool counts = stall->stands_out && !was_not_running(stalls, stall);
        for (; end < weighing->shares.count && shares[end].stall == shares[first].stall; end++) {
            struct path_facts *path = &paths[path_of(weighing, shares[end].node, true)];
            path->inside += counts ? shares[end].weight : 0;
        }
        stall->path = dominant_path(weighing, shares + first, end - first, 0.5, false);
        weighing->outlines[shares[first].stall] =
            dominant_path(weighing, shares + first, end - first, 0.5, true);
        struct path_facts *firm =
            &paths[dominant_path(weighing, shares + first, end - first, FIRM_SHARE, true)];
        firm->passing += counts;
        firm->ending += counts;
    }
    for (uint32_t node = 1; node < weighing->outside.count; node++)
        paths[path_of(weighing, node, true)].outside += weighing->outside.items[node];
    for (size_t path = stalls->paths.list.count; path-- > 1;) {
        struct path_facts *parent = &paths[stalls->paths.list.items[path].parent];
        parent->inside += paths[path].inside;
        parent->outside += paths[path].outside;
        parent->passing += paths[path].passing;
    }
}

static bool is_unusual(const struct weighing *weighing, uint32_t path)
{
    return path && weighing->paths[path].inside > UNUSUAL_FACTOR * weighing->paths[path].outside;
}

/* Stalls in one function differ by chance in which of its callees leads. So a stall follows its outline only
 * as far as some stall is firmly in it, and not past an unusual function where most of them end. */
static uint32_t path_of_cause(const struct weighing *weighing, uint32_t outline)
{
    uint32_t cause = 0;
    for (uint32_t path = outline; path; path = weighing->stalls->paths.list.items[path].parent) {
        const struct path_facts *facts = &weighing->paths[path];
        if ((!cause && facts->passing) || (is_unusual(weighing, path) && 2 * facts->ending > facts->passing))
            cause = path;
    }
    return cause ? cause : outline;
}

/* Where stalls take most of the time, even the main loop has most of its weight in them. But it is seen at
 * other times far more often than the cause is. */
static uint32_t count_unusual_frames(const struct weighing *weighing, uint32_t cause)
{
    uint64_t most_outside = UNUSUAL_FACTOR + STALL_FACTOR * weighing->paths[cause].outside;
    uint32_t count = 0;
    for (uint32_t path = cause; is_unusual(weighing, path) && weighing->paths[path].outside <= most_outside;
         path = weighing->stalls->paths.list.items[path].parent)
        count++;
    return count;
}

static struct stall_group cause_of(const struct weighing *weighing, const struct stall *stall)
{
    const struct stalls *stalls = weighing->stalls;
    if (was_not_running(stalls, stall))
        return (struct stall_group){.cause = CAUSE_NOT_RUNNING};
    uint32_t outline = weighing->outlines[stall - stalls->all.items];
    struct stall_group group = {.path = stall->stands_out ? path_of_cause(weighing, outline) : outline};
    group.unusual_frames = stall->stands_out ? count_unusual_frames(weighing, group.path) : 0;
    if (!group.unusual_frames && 2 * stall->gc_weight > stall->weight)
        return (struct stall_group){.cause = CAUSE_COLLECTOR};
    return group;
}

/* The filters keep a stall if they leave most of its samples that are in the range. */
static bool is_selected(const struct profile *profile, const struct stall *stall)
{
    const struct selection *selection = &profile->selection;
    if (stall->zone && stall->length < selection->slower_than)
        return false;
    if (stall->weight)
        return 2 * stall->selected_weight > stall->weight_in_range;
    return !selection->focus.count && !selection->states && stall->start >= selection->from &&
           (!selection->to || stall->start < selection->to);
}

static int compare_selected(const void *left, const void *right)
{
    const struct stall *a = *(struct stall *const *)left, *b = *(struct stall *const *)right;
    return a->length != b->length ? (a->length < b->length) - (a->length > b->length) : (a > b) - (a < b);
}

static int compare_groups(const void *left, const void *right)
{
    const struct stall_group *a = left, *b = right;
    if (a->longest->stands_out != b->longest->stands_out)
        return a->longest->stands_out ? -1 : 1;
    if (a->total_length != b->total_length)
        return a->total_length > b->total_length ? -1 : 1;
    return compare_selected(&a->longest, &b->longest);
}

static void join_group(const struct stalls *stalls, struct stall_group *group, const struct stall *stall)
{
    group->count++;
    group->shortest = stall->length;
    group->total_length += stall->length;
    group->weight += stall->weight;
    group->selected_weight += stall->selected_weight;
    /* If waits are only guessed, the time slices that a busy machine gives a batch job
     * look like stretches. */
    bool is_doubtful = series_of_stall(stalls, stall)->is_guessed && !group->unusual_frames;
    group->is_finding |= stall->stands_out && !stall->is_at_edge && !is_doubtful &&
                         group->cause != CAUSE_NOT_RUNNING &&
                         (group->count >= REPEATED_FINDING || work_in(stalls, stall) >= LONE_FINDING);
}

static void group_stalls(const struct weighing *weighing)
{
    struct stalls *stalls = weighing->stalls;
    struct key_table index = {0};
    qsort(stalls->selected.items, stalls->selected.count, sizeof(struct stall *), compare_selected);
    for (size_t i = 0; i < stalls->selected.count; i++) {
        struct stall *stall = stalls->selected.items[i];
        struct stall_group cause = cause_of(weighing, stall);
        struct stall_group *group = KEYED_ITEM(
            &index, stalls->groups, KEY_OF_NUMBERS(stall->zone, stall->stands_out, cause.cause, cause.path));
        if (!group->count) {
            *group = cause;
            group->longest = stall;
        }
        join_group(stalls, group, stall);
        stall->group = (uint32_t)(group - stalls->groups.items);
    }
    key_table_deinit(&index);

    qsort(stalls->groups.items, stalls->groups.count, sizeof(struct stall_group), compare_groups);
    uint32_t *moved_to = allocate(stalls->groups.count, sizeof *moved_to);
    for (uint32_t i = 0; i < stalls->groups.count; i++)
        moved_to[stalls->groups.items[i].longest->group] = i;
    for (size_t i = 0; i < stalls->selected.count; i++)
        stalls->selected.items[i]->group = moved_to[stalls->selected.items[i]->group];
    free(moved_to);
}

void find_causes(struct stalls *stalls)
{
    struct weighing weighing = {.stalls = stalls, .outlines = allocate(stalls->all.count, sizeof(uint32_t))};
    profile_each_thread_sample(stalls->profile, weigh_sample, &weighing);
    find_paths(&weighing);
    for (size_t i = 0; i < stalls->all.count; i++)
        if (is_selected(stalls->profile, &stalls->all.items[i]))
            *ARRAY_PUSH(stalls->selected) = &stalls->all.items[i];
    if (stalls->selected.count)
        group_stalls(&weighing);
    free(weighing.shares.items);
    free(weighing.outside.items);
    free(weighing.paths);
    free(weighing.outlines);
    key_table_deinit(&weighing.share_index);
}
