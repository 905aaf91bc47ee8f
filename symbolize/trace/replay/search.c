/* Dijkstra's search over the states of the replay. States that differ only in their stack slots
 * count as one. */
#include <stdlib.h>

#include "base/hash.h"
#include "symbolize/trace/replay/replay.h"

enum {
    MAX_NODES = 1 << 17,
    FIRST_BUCKETS = 1024,
    FIRST_STATES = 128,
    MOST_KEPT_NODES = 2048,
    NODES_FOR_EACH_SNAPSHOT = 1024,
    NODES_FOR_EACH_INSTRUCTION = 48,
    /* A state this far behind a cheaper one is dropped. */
    SNAPSHOTS_KEPT_OPEN = 2,
    INSTRUCTIONS_KEPT_OPEN = 24,
    COST_KEPT_OPEN = COST_UNEXPLAINED,
    /* Paths that meet a snapshot differ after it only in which branch they took it for. */
    COST_KEPT_OPEN_AT_SNAPSHOT = COST_UNPROVEN,
    COST_DOUBTFUL = COST_UNLIKELY, /* for one step of the best path */
    COST_GIVING_UP = 8,            /* and a little for each instruction given up on */
    INSTRUCTIONS_FOR_EACH_COST = 3
};

enum claim {
    CLAIM_EXACT,
    CLAIM_NEIGHBOURS, /* no bytecode explains the instruction */
    CLAIM_SPAN        /* no path explains the code between two snapshots */
};

/* Nodes, edges and states are referred to by number, starting at 1. */
struct edge {
    uint32_t from;
    enum claim claim;
    uint32_t next; /* into the same node */
};

struct node {
    struct node_key {
        uint32_t invocation, position, cursor, snapshot, branch_target;
    } key;
    unsigned cost;
    uint32_t state; /* 0 once it has been expanded */
    uint32_t edges; /* the cheapest ways here */
    uint32_t next;  /* in its bucket */
    bool is_on_best_path;
};

struct queued {
    uint64_t priority;
    uint32_t node;
};

struct progress {
    uint32_t node_count;
    uint32_t furthest_cursor;
    bool has_guessed;
};

struct search {
    struct trace *trace;
    struct point *points;
    uint32_t end_snapshot, furthest_snapshot;
    ARRAY(struct node) nodes;
    ARRAY(struct edge) edges;
    uint32_t *buckets, bucket_mask;
    struct replay_state *states;
    uint32_t state_count, state_capacity;
    ARRAY(uint32_t) spare_states;
    ARRAY(struct queued) queue; /* a binary heap */
    struct progress *progress;  /* by the snapshot to meet next */
    /* For each distance up to the furthest, the cost of the cheapest state that has got so far. */
    unsigned *cost_to_reach;
    uint32_t furthest_distance;
    struct edge current;
    unsigned current_cost;
};

struct point *replay_points(const struct replay *replay)
{
    return replay->search->points;
}

void replay_note_guess(const struct replay *replay)
{
    replay->search->progress[replay->state.snapshot].has_guessed = true;
}

static void enqueue(struct search *search, uint32_t number)
{
    const struct node *node = &search->nodes.items[number];
    struct queued entry = {(uint64_t)node->cost << 32 | node->key.cursor, number};
    (void)ARRAY_PUSH(search->queue);
    struct queued *heap = search->queue.items;
    size_t index = search->queue.count - 1;
    for (; index && heap[(index - 1) / 2].priority > entry.priority; index = (index - 1) / 2)
        heap[index] = heap[(index - 1) / 2];
    heap[index] = entry;
}

static uint32_t dequeue(struct search *search)
{
    struct queued *heap = search->queue.items;
    uint32_t first = heap[0].node;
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

static uint32_t *bucket_of(const struct search *search, struct node_key key)
{
    uint64_t place = (uint64_t)key.invocation << 32 | key.position;
    uint64_t progress = (uint64_t)key.branch_target << 32 | key.snapshot << 16 | key.cursor;
    return &search->buckets[hash_for_bucket(place * GOLDEN_MULTIPLIER + progress) & search->bucket_mask];
}

static void resize_buckets(struct search *search, uint32_t count)
{
    free(search->buckets);
    search->buckets = allocate(count, sizeof *search->buckets);
    search->bucket_mask = count - 1;
    for (uint32_t number = 1; number < search->nodes.count; number++) {
        uint32_t *bucket = bucket_of(search, search->nodes.items[number].key);
        search->nodes.items[number].next = *bucket;
        *bucket = number;
    }
}

/* States are large, so this does not zero them as an ARRAY would. */
static uint32_t new_state(struct search *search)
{
    if (search->spare_states.count)
        return search->spare_states.items[--search->spare_states.count];
    if (++search->state_count >= search->state_capacity) {
        search->state_capacity = search->state_capacity ? 2 * search->state_capacity : FIRST_STATES;
        search->states = reallocate(search->states, search->state_capacity, sizeof *search->states);
    }
    return search->state_count;
}

static uint32_t find_or_add_node(struct search *search, struct node_key key)
{
    uint32_t *bucket = bucket_of(search, key);
    for (uint32_t number = *bucket; number; number = search->nodes.items[number].next)
        if (!memcmp(&search->nodes.items[number].key, &key, sizeof key))
            return number;
    uint32_t number = (uint32_t)search->nodes.count;
    *ARRAY_PUSH(search->nodes) =
        (struct node){.key = key, .cost = UINT32_MAX, .state = new_state(search), .next = *bucket};
    *bucket = number;
    if (number > search->bucket_mask)
        resize_buckets(search, 4 * (search->bucket_mask + 1));
    return number;
}

static struct node_key key_of(const struct search *search, struct node_key key)
{
    const struct trace *trace = search->trace;
    if (key.snapshot > search->end_snapshot)
        return (struct node_key){.cursor = key.cursor, .snapshot = key.snapshot};
    while (key.cursor < trace->snapshots[key.snapshot].raw.ref && ir_is_filler(ir_at(&trace->ir, key.cursor)))
        key.cursor++;
    return key;
}

/* Returns the new state, for the caller to amend; or NULL if an offer as cheap has been made. Most offers are
 * turned down, and a state is large, so it is copied only here. */
static struct replay_state *offer(const struct replay *replay, struct node_key wanted, unsigned extra_cost)
{
    struct search *search = replay->search;
    unsigned cost = search->current_cost + replay->cost + extra_cost;
    struct node_key key = key_of(search, wanted);
    uint32_t number = find_or_add_node(search, key);
    struct node *node = &search->nodes.items[number];
    struct replay_state *state = NULL;
    if (cost < node->cost && node->state) {
        state = &search->states[node->state];
        *state = replay->state;
        state->position = wanted.position;
        state->branch_target = wanted.branch_target;
        state->cursor = key.cursor;
        node->cost = cost;
        node->edges = 0;
        enqueue(search, number);
    }
    if (cost == node->cost && search->current.from) {
        search->current.next = node->edges;
        node->edges = (uint32_t)search->edges.count;
        *ARRAY_PUSH(search->edges) = search->current;
    }
    return state;
}

void replay_offer(const struct replay *replay, unsigned extra_cost)
{
    const struct replay_state *state = &replay->state;
    offer(replay,
          (struct node_key){state->invocation, state->position, state->cursor, state->snapshot,
                            state->branch_target},
          extra_cost);
}

static struct replay_state *offer_bytecode(const struct replay *replay, uint32_t position, uint32_t cursor,
                                           unsigned cost)
{
    struct node_key key = {replay->state.invocation, position, cursor, replay->state.snapshot, 0};
    return position < replay->prototype->shape.bytecode_count ? offer(replay, key, cost) : NULL;
}

void replay_go_to(const struct replay *replay, uint32_t position, unsigned cost)
{
    offer_bytecode(replay, position, replay->state.cursor, cost);
}

void replay_finish(const struct replay *replay, uint32_t cursor, uint32_t value, unsigned cost)
{
    struct replay_state *state = offer_bytecode(replay, replay->state.position + 1, cursor, cost);
    uint32_t slot = (uint32_t)replay->invocation.base + replay->instruction.a;
    if (state && opcode_sets_a(replay->instruction.opcode) && slot < REPLAY_SLOTS)
        state->slots[slot] = (uint16_t)value;
}

static void offer_start(struct search *search, uint32_t from, uint32_t snapshot, unsigned cost)
{
    search->current = (struct edge){.from = from, .claim = CLAIM_SPAN};
    search->current_cost = cost;
    replay_start_at(&(struct replay){.search = search, .trace = search->trace}, snapshot);
}

/* How far a state has got: the instructions that it has claimed, and the snapshots that it has met. */
static uint32_t distance_of(uint32_t cursor, uint32_t snapshot)
{
    return cursor - IR_BASE_REF + snapshot;
}

/* Whether a cheaper state has got past the snapshot at `limit`, or a much cheaper one has got as far.
 * Nodes come by rising cost, so the first is the cheapest. */
static bool is_outdone(struct search *search, const struct node *node, uint32_t limit)
{
    uint32_t here = distance_of(node->key.cursor, node->key.snapshot);
    uint32_t beyond = distance_of(limit, node->key.snapshot + 1);
    while (search->furthest_distance < here)
        search->cost_to_reach[++search->furthest_distance] = node->cost;
    return node->cost > search->cost_to_reach[here] + COST_KEPT_OPEN ||
           (beyond <= search->furthest_distance &&
            node->cost > search->cost_to_reach[beyond] + COST_KEPT_OPEN_AT_SNAPSHOT);
}

static void expand(struct search *search, uint32_t number)
{
    struct trace *trace = search->trace;
    const struct node node = search->nodes.items[number]; /* an offer may move the nodes */
    uint32_t snapshot = node.key.snapshot, limit = trace->snapshots[snapshot].raw.ref;
    uint32_t length = limit - trace->snapshots[snapshot - 1].raw.ref;
    struct progress *progress = &search->progress[snapshot];
    uint32_t earlier = progress->node_count++;
    if (node.key.cursor > progress->furthest_cursor)
        progress->furthest_cursor = node.key.cursor;
    if (!earlier)
        offer_start(search, number, snapshot,
                    node.cost + COST_GIVING_UP + length / INSTRUCTIONS_FOR_EACH_COST);
    if (snapshot > search->furthest_snapshot)
        search->furthest_snapshot = snapshot;
    if (is_outdone(search, &node, limit) || snapshot + SNAPSHOTS_KEPT_OPEN < search->furthest_snapshot ||
        node.key.cursor + INSTRUCTIONS_KEPT_OPEN < progress->furthest_cursor ||
        search->nodes.count > MAX_NODES ||
        earlier > NODES_FOR_EACH_SNAPSHOT + length * NODES_FOR_EACH_INSTRUCTION)
        return;

    trace->replayed_steps++;
    struct replay replay; /* not zeroed first, for its size */
    memset(&replay, 0, offsetof(struct replay, state));
    replay.search = search;
    replay.trace = trace;
    replay.state = search->states[node.state];
    search->current_cost = node.cost;
    if (replay.state.cursor < limit) {
        search->current = (struct edge){.from = number, .claim = CLAIM_NEIGHBOURS};
        replay.state.cursor++;
        replay_offer(&replay, COST_UNEXPLAINED);
        replay.state.cursor--;
    }
    search->current = (struct edge){.from = number, .claim = CLAIM_EXACT};
    replay_step(&replay);
}

/* Goes on until all that is as cheap as the goal has been tried, so that no equally good path is missed. */
static uint32_t find_goal(struct search *search, uint32_t first_snapshot)
{
    uint32_t goal = 0;
    offer_start(search, 0, first_snapshot, 0);
    while (search->queue.count) {
        uint32_t number = dequeue(search);
        const struct node node = search->nodes.items[number];
        if (goal && node.cost > search->nodes.items[goal].cost)
            break;
        if (!node.state)
            continue;
        if (node.key.snapshot > search->end_snapshot)
            goal = number;
        else
            expand(search, number);
        *ARRAY_PUSH(search->spare_states) = node.state;
        search->nodes.items[number].state = 0;
    }
    return goal;
}

static void claim_instructions(struct search *search, struct edge edge, uint32_t end, bool *is_unexplained)
{
    const struct node_key *from = &search->nodes.items[edge.from].key;
    struct point point = {from->invocation, from->position, .is_set = true};
    if (edge.claim == CLAIM_SPAN)
        point = snapshot_span(search->trace, from->snapshot - 1);
    for (uint32_t i = from->cursor - IR_BASE_REF; i < end - IR_BASE_REF; i++) {
        search->points[i] = points_merge(search->trace, search->points[i], point);
        is_unexplained[i] |= edge.claim == CLAIM_NEIGHBOURS;
    }
}

static void widen_unexplained(const struct trace *trace, struct point *points, const bool *is_unexplained)
{
    uint32_t count = trace->record->instruction_count;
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

/* Returns whether that opens a new way. */
static bool widen_guesses_if_doubtful(struct search *search, struct edge edge, const struct node *to)
{
    const struct node *from = &search->nodes.items[edge.from];
    struct snapshot *snapshot = &search->trace->snapshots[from->key.snapshot - 1];
    if (to->cost - from->cost < COST_DOUBTFUL || snapshot->guesses_widely ||
        !search->progress[from->key.snapshot].has_guessed)
        return false;
    snapshot->guesses_widely = true;
    return true;
}

/* Returns false if the search must be repeated with wider guesses. */
static bool claim_best_paths(struct search *search, uint32_t goal)
{
    bool is_final = true;
    struct node *nodes = search->nodes.items;
    const struct edge *edges = search->edges.items;
    bool *is_unexplained = allocate(search->trace->record->instruction_count + 1, sizeof *is_unexplained);
    ARRAY(uint32_t) pending = {0};
    *ARRAY_PUSH(pending) = goal;
    while (pending.count) {
        const struct node *node = &nodes[pending.items[--pending.count]];
        for (const struct edge *edge = &edges[node->edges]; edge != edges; edge = &edges[edge->next]) {
            claim_instructions(search, *edge, node->key.cursor, is_unexplained);
            is_final &= !widen_guesses_if_doubtful(search, *edge, node);
            if (!nodes[edge->from].is_on_best_path)
                *ARRAY_PUSH(pending) = edge->from;
            nodes[edge->from].is_on_best_path = true;
        }
    }
    widen_unexplained(search->trace, search->points, is_unexplained);
    free(pending.items);
    free(is_unexplained);
    return is_final;
}

static void search_deinit(struct search *search)
{
    void *arrays[] = {search->nodes.items, search->edges.items, search->states, search->spare_states.items,
                      search->queue.items};
    for (size_t i = 0; i < COUNT_OF(arrays); i++)
        free(arrays[i]);
    *search = (struct search){0};
}

bool replay_search(struct trace *trace, uint32_t first_snapshot, uint32_t end_snapshot, struct point *points)
{
    /* Its arrays serve the next search too, unless they have grown large. */
    static struct search search;
    search.trace = trace;
    search.points = points;
    search.end_snapshot = end_snapshot;
    search.furthest_snapshot = search.state_count = 0;
    search.nodes.count = search.edges.count = search.spare_states.count = search.queue.count = 0;
    search.progress = allocate(end_snapshot + 1, sizeof *search.progress);
    search.cost_to_reach =
        allocate(trace->record->instruction_count + end_snapshot + 1, sizeof *search.cost_to_reach);
    search.furthest_distance = 0;
    search.buckets = NULL;
    (void)ARRAY_PUSH(search.nodes);
    (void)ARRAY_PUSH(search.edges);
    resize_buckets(&search, FIRST_BUCKETS);
    uint32_t goal = find_goal(&search, first_snapshot);
    bool is_final = !goal || claim_best_paths(&search, goal);

    free(search.buckets);
    free(search.progress);
    free(search.cost_to_reach);
    if (search.nodes.count > MOST_KEPT_NODES)
        search_deinit(&search);
    return is_final;
}
