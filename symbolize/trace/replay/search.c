/* Dijkstra's search over the states of the replay. States that differ only in their slots count as one. */
#include <stdlib.h>
#include <uthash.h>

#include "symbolize/trace/replay/replay.h"

enum {
    MAX_NODES = 1 << 17,
    NODES_FOR_EACH_SNAPSHOT = 1024,
    NODES_FOR_EACH_INSTRUCTION = 48,
    /* A state this far behind a cheaper one is dropped. */
    SNAPSHOTS_KEPT_OPEN = 2,
    INSTRUCTIONS_KEPT_OPEN = 24,
    COST_GIVING_UP = 8, /* and a little for each instruction given up on */
    INSTRUCTIONS_FOR_EACH_COST = 3
};

enum claim {
    CLAIM_EXACT,
    CLAIM_NEIGHBOURS, /* no bytecode explains the instruction */
    CLAIM_SPAN        /* no path explains the code between two snapshots */
};

struct edge {
    struct node *from;
    enum claim claim;
};

struct node {
    struct node_key {
        uint32_t activation, position, cursor, snapshot, branch_target;
    } key;
    unsigned cost;
    struct replay_state *state; /* NULL once it has been expanded */
    ARRAY(struct edge) edges;   /* the cheapest ways here */
    bool is_on_best_path;
    UT_hash_handle hh;
};

struct queued {
    uint64_t priority;
    struct node *node;
};

struct progress {
    uint32_t node_count;
    uint32_t furthest_cursor;
};

struct search {
    struct trace *trace;
    uint32_t end_snapshot, furthest_snapshot;
    struct node *nodes;
    ARRAY(struct queued) queue; /* a binary heap */
    struct progress *progress;  /* by the snapshot to meet next */
    struct edge current;
    unsigned current_cost;
    ARRAY(struct node *) best_path;
};

static void enqueue(struct search *search, struct node *node)
{
    struct queued entry = {(uint64_t)node->cost << 32 | node->key.cursor, node};
    (void)ARRAY_PUSH(search->queue);
    struct queued *heap = search->queue.items;
    size_t index = search->queue.count - 1;
    for (; index && heap[(index - 1) / 2].priority > entry.priority; index = (index - 1) / 2)
        heap[index] = heap[(index - 1) / 2];
    heap[index] = entry;
}

static struct node *dequeue(struct search *search)
{
    struct queued *heap = search->queue.items;
    struct node *first = heap[0].node;
    size_t count = --search->queue.count, index = 0;
    for (size_t child = 1; child < count; index = child, child = 2 * child + 1) {
        child += child + 1 < count && heap[child + 1].priority < heap[child].priority;
        if (heap[child].priority >= heap[count].priority)
            break;
        heap[index] = heap[child];
    }
    heap[index] = heap[count];
    return first;
}

static struct node_key key_of(const struct search *search, const struct replay_state *state)
{
    const struct trace *trace = search->trace;
    struct node_key key = {state->activation, state->position, state->cursor, state->snapshot,
                           state->branch_target};
    if (key.snapshot > search->end_snapshot)
        return (struct node_key){.cursor = key.cursor, .snapshot = key.snapshot};
    while (key.cursor < trace->snapshots[key.snapshot].raw.ref && ir_is_filler(ir_at(&trace->ir, key.cursor)))
        key.cursor++;
    return key;
}

void replay_offer(const struct replay *replay, unsigned extra_cost)
{
    struct search *search = replay->search;
    unsigned cost = search->current_cost + replay->cost + extra_cost;
    struct node_key key = key_of(search, &replay->state);
    struct node *node;
    HASH_FIND(hh, search->nodes, &key, sizeof key, node);
    if (!node) {
        node = allocate(1, sizeof *node);
        *node = (struct node){.key = key, .cost = UINT32_MAX, .state = allocate(1, sizeof *node->state)};
        HASH_ADD(hh, search->nodes, key, sizeof key, node);
    }
    if (cost < node->cost && node->state) {
        *node->state = replay->state;
        node->state->cursor = key.cursor;
        node->cost = cost;
        node->edges.count = 0;
        enqueue(search, node);
    }
    if (cost == node->cost && search->current.from)
        *ARRAY_PUSH(node->edges) = search->current;
}

static void offer_start(struct search *search, struct node *from, uint32_t snapshot, unsigned cost)
{
    search->current = (struct edge){from, CLAIM_SPAN};
    search->current_cost = cost;
    replay_start_at(&(struct replay){.search = search, .trace = search->trace}, snapshot);
}

static void expand(struct search *search, struct node *node)
{
    const struct trace *trace = search->trace;
    uint32_t snapshot = node->key.snapshot, limit = trace->snapshots[snapshot].raw.ref;
    uint32_t length = limit - trace->snapshots[snapshot - 1].raw.ref;
    struct progress *progress = &search->progress[snapshot];
    uint32_t earlier = progress->node_count++;
    if (node->key.cursor > progress->furthest_cursor)
        progress->furthest_cursor = node->key.cursor;
    if (!earlier)
        offer_start(search, node, snapshot,
                    node->cost + COST_GIVING_UP + length / INSTRUCTIONS_FOR_EACH_COST);
    if (snapshot > search->furthest_snapshot)
        search->furthest_snapshot = snapshot;
    if (snapshot + SNAPSHOTS_KEPT_OPEN < search->furthest_snapshot ||
        node->key.cursor + INSTRUCTIONS_KEPT_OPEN < progress->furthest_cursor ||
        HASH_COUNT(search->nodes) > MAX_NODES ||
        earlier > NODES_FOR_EACH_SNAPSHOT + length * NODES_FOR_EACH_INSTRUCTION)
        return;

    struct replay replay = {.search = search, .trace = search->trace, .state = *node->state};
    search->current_cost = node->cost;
    if (replay.state.cursor < limit) {
        search->current = (struct edge){node, CLAIM_NEIGHBOURS};
        replay.state.cursor++;
        replay_offer(&replay, COST_UNEXPLAINED);
        replay.state.cursor--;
    }
    search->current = (struct edge){node, CLAIM_EXACT};
    replay_step(&replay);
}

/* Goes on until all that is as cheap as the goal has been tried, so that no equally good path is missed. */
static struct node *find_goal(struct search *search)
{
    struct node *goal = NULL;
    offer_start(search, NULL, 0, 0);
    while (search->queue.count) {
        struct node *node = dequeue(search);
        if (goal && node->cost > goal->cost)
            break;
        if (node->key.snapshot > search->end_snapshot)
            goal = node;
        else if (node->state)
            expand(search, node);
        free(node->state);
        node->state = NULL;
    }
    return goal;
}

static void claim_instructions(struct trace *trace, struct edge edge, uint32_t end, bool *is_unexplained)
{
    const struct node_key *from = &edge.from->key;
    struct point point = {from->activation, from->position, .is_set = true};
    if (edge.claim == CLAIM_SPAN)
        point = snapshot_span(trace, from->snapshot - 1);
    for (uint32_t i = from->cursor - IR_BASE_REF; i < end - IR_BASE_REF; i++) {
        trace->ir_points[i] = points_merge(trace, trace->ir_points[i], point);
        is_unexplained[i] |= edge.claim == CLAIM_NEIGHBOURS;
    }
}

static void widen_unexplained(struct trace *trace, const bool *is_unexplained, uint32_t count)
{
    struct point *points = trace->ir_points;
    for (uint32_t i = 1; i < count; i++) {
        if (!is_unexplained[i])
            continue;
        uint32_t before = i - 1, after = i + 1;
        while (before && ir_is_filler(ir_at(&trace->ir, IR_BASE_REF + before)))
            before--;
        while (after < count &&
               (is_unexplained[after] || ir_is_filler(ir_at(&trace->ir, IR_BASE_REF + after))))
            after++;
        points[i] = points_merge(trace, points_merge(trace, points[i], points[before]), points[after]);
        points[i].may_be_deeper = true;
    }
}

static void claim_best_paths(struct search *search, struct node *goal)
{
    struct trace *trace = search->trace;
    bool *is_unexplained = allocate(trace->record->instruction_count + 1, sizeof *is_unexplained);
    *ARRAY_PUSH(search->best_path) = goal;
    while (search->best_path.count) {
        const struct node *node = search->best_path.items[--search->best_path.count];
        for (size_t i = 0; i < node->edges.count; i++) {
            struct node *from = node->edges.items[i].from;
            claim_instructions(trace, node->edges.items[i], node->key.cursor, is_unexplained);
            if (!from->is_on_best_path)
                *ARRAY_PUSH(search->best_path) = from;
            from->is_on_best_path = true;
        }
    }
    widen_unexplained(trace, is_unexplained, trace->record->instruction_count);
    free(is_unexplained);
}

void replay_search(struct trace *trace, uint32_t end_snapshot)
{
    struct search search = {.trace = trace, .end_snapshot = end_snapshot};
    search.progress = allocate(end_snapshot + 1, sizeof *search.progress);
    struct node *goal = find_goal(&search);
    if (goal)
        claim_best_paths(&search, goal);

    struct node *node = search.nodes;
    HASH_CLEAR(hh, search.nodes);
    while (node) {
        struct node *next = node->hh.next;
        free(node->state);
        free(node->edges.items);
        free(node);
        node = next;
    }
    free(search.best_path.items);
    free(search.queue.items);
    free(search.progress);
}
