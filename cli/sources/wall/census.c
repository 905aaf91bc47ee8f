#include "cli/sources/wall/census.h"

#include <uthash.h>

#include "base/clock.h"
#include "base/random.h"

#define RECENT_CHANGE (500 * MILLISECOND)
#define LONGEST_ROUND (250 * MILLISECOND)
#define FIRST_SURVEY (30 * MILLISECOND)
#define NOTABLE_GAP (250 * MILLISECOND)

enum group {
    GROUP_CHANGING,
    GROUP_PASSED_OVER, /* never yet drawn: a wait counts as idle only from its first sighting */
    GROUP_LONG_WAITING,
    GROUP_LONG_INACTIVE,
    GROUP_COUNT
};

enum {
    THOROUGH_LOOKS = 20000,
    MOST_MARKS = 1 << 16,
    /* A scheduler may move a coroutine while its tables are read. So a wait that has been seen
     * LOOKS_OF_STEADY_WAIT times survives MOST_MISSED_ROUNDS rounds that miss it. */
    LOOKS_OF_STEADY_WAIT = 3,
    MOST_MISSED_ROUNDS = 2
};

static const uint32_t looks_per_round[GROUP_COUNT] = {1024, 1024, 256, 128};

struct coroutine {
    vm_address thread;
    struct place_mark mark;
    struct seen_wait wait;
    uint64_t last_look, last_change;
    uint64_t held_time; /* of rounds that did not find it: it counts only if the same wait is found again */
    uint32_t round;     /* the last that found it */
    bool was_drawn;
    UT_hash_handle hh;
};

struct due_look {
    struct coroutine *coroutine;
    uint64_t time;
};

struct census {
    struct wait_places *places;
    struct wait_ledger *ledger;
    struct coroutine *coroutines;
    struct key_table marks; /* of recent waits */
    struct routes routes;
    struct coroutine_search search, surveys[2];
    uint64_t survey_starts[2];
    uint32_t survey_turn;
    uint64_t covered_since; /* the start of the last survey that left nothing out, or of the census */
    uint64_t longest_gap;   /* for which a route may have been in use before it was learned */
    bool was_cut_short;

    uint32_t round;
    struct coroutine *expected; /* a round mostly finds them in the order in which they were added */
    uint64_t round_time, previous_round_time, random;
    bool is_thorough;
    uint32_t counts[GROUP_COUNT], previous_counts[GROUP_COUNT];
    ARRAY(struct due_look) due;
};

static bool has_waited_alike(struct census *census, const struct coroutine *coroutine)
{
    if (census->marks.count >= MOST_MARKS)
        key_table_clear(&census->marks);
    const struct place_mark *mark = &coroutine->mark;
    uint32_t *is_known = key_table_at(&census->marks, KEY_OF_NUMBERS(coroutine->thread, mark->wait.own_slots,
                                                                     mark->wait.spare_slots, mark->zones));
    bool was_known = *is_known;
    *is_known = 1;
    return was_known;
}

static void look(struct census *census, struct coroutine *coroutine, uint64_t time)
{
    struct capture_sample place;
    struct seen_wait *wait = &coroutine->wait;
    uint64_t now = census->round_time;
    enum wait_state state =
        wait_places_look(census->places, census->search.vm, coroutine->thread, &coroutine->mark, &place);
    if (state == WAIT_NEW || (state == WAIT_NONE && wait->look_count)) {
        wait_ledger_end(census->ledger, wait, now, false);
        coroutine->last_change = now;
    }
    if (state == WAIT_NEW)
        *wait = (struct seen_wait){.place = place,
                                   .first_seen = now,
                                   .gap_before = now - coroutine->last_look,
                                   .has_twin = has_waited_alike(census, coroutine)};
    if (state != WAIT_NONE) {
        wait->last_seen = now;
        wait->look_count++;
        wait_ledger_charge(census->ledger, wait, time + (state == WAIT_SAME ? coroutine->held_time : 0));
    }
    coroutine->held_time = 0;
    coroutine->last_look = now;
    coroutine->was_drawn = true;
}

static enum group group_of(const struct census *census, const struct coroutine *coroutine)
{
    if (!coroutine->was_drawn && coroutine->last_change < census->round_time)
        return GROUP_PASSED_OVER;
    if (census->round_time - coroutine->last_change < RECENT_CHANGE)
        return GROUP_CHANGING;
    return coroutine->wait.look_count ? GROUP_LONG_WAITING : GROUP_LONG_INACTIVE;
}

/* The time that a look would stand for, or 0 if the coroutine is not drawn. The chance depends only on what
 * was seen before, which keeps the sum unbiased. */
static uint64_t draw(struct census *census, const struct coroutine *coroutine)
{
    enum group group = group_of(census, coroutine);
    uint32_t count = ++census->counts[group],
             looks = census->is_thorough ? THOROUGH_LOOKS : looks_per_round[group];
    if (count < census->previous_counts[group])
        count = census->previous_counts[group];
    uint64_t time = census->round_time - census->previous_round_time + 1;
    if (count <= looks || coroutine->held_time)
        return time;
    return (uint64_t)next_random(&census->random) * count >> 32 < looks ? time * count / looks : 0;
}

static struct coroutine *find(const struct census *census, vm_address thread)
{
    struct coroutine *coroutine;
    HASH_FIND(hh, census->coroutines, &thread, sizeof thread, coroutine);
    return coroutine;
}

static bool count_coroutine(void *context, vm_address thread)
{
    struct census *census = context;
    struct coroutine *coroutine =
        census->expected && census->expected->thread == thread ? census->expected : find(census, thread);
    if (!coroutine) {
        coroutine = allocate(1, sizeof *coroutine);
        coroutine->thread = thread;
        coroutine->last_look = census->previous_round_time;
        coroutine->last_change = census->round_time;
        HASH_ADD(hh, census->coroutines, thread, sizeof thread, coroutine);
    }
    census->expected = coroutine->hh.next;
    coroutine->round = census->round;
    uint64_t time = draw(census, coroutine);
    /* One that may live for a millisecond is read at once, while the reference to it is fresh. */
    if (time && coroutine->last_change >= coroutine->last_look)
        look(census, coroutine, time);
    else if (time)
        *ARRAY_PUSH(census->due) = (struct due_look){coroutine, time};
    return true;
}

static void drop_those_not_found(struct census *census)
{
    struct coroutine *coroutine, *next;
    HASH_ITER (hh, census->coroutines, coroutine, next) {
        if (coroutine->round == census->round)
            continue;
        if (coroutine->wait.look_count >= LOOKS_OF_STEADY_WAIT &&
            census->round - coroutine->round <= MOST_MISSED_ROUNDS) {
            coroutine->held_time += census->round_time - census->previous_round_time;
            continue;
        }
        uint64_t missed = census->round_time - coroutine->held_time;
        wait_ledger_end(census->ledger, &coroutine->wait,
                        missed > coroutine->last_look ? missed : census->round_time, false);
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot follow uthash */
        HASH_DEL(census->coroutines, coroutine);
        free(coroutine);
    }
}

void census_take(struct census *census, uint64_t now, bool is_thorough)
{
    census->round++;
    census->previous_round_time = census->round_time < now ? census->round_time : now;
    census->round_time = now;
    census->is_thorough = is_thorough;
    memcpy(census->previous_counts, census->counts, sizeof census->counts);
    memset(census->counts, 0, sizeof census->counts);
    census->due.count = 0;
    census->expected = NULL;
    coroutine_search_begin(&census->search);
    /* The limit is on CPU time: waiting for a CPU is no reason to give up. */
    uint64_t limit = read_clock(CLOCK_THREAD_CPUTIME_ID) + LONGEST_ROUND;
    while (!coroutine_search_continue(&census->search, monotonic_now() + LONGEST_ROUND)) {
        if (read_clock(CLOCK_THREAD_CPUTIME_ID) >= limit) {
            census->was_cut_short = true;
            break;
        }
    }
    for (size_t i = 0; i < census->due.count; i++)
        look(census, census->due.items[i].coroutine, census->due.items[i].time);
    drop_those_not_found(census);
}

bool census_has_waits(const struct census *census)
{
    const struct coroutine *coroutine = census->coroutines;
    while (coroutine && !coroutine->wait.look_count)
        coroutine = coroutine->hh.next;
    return coroutine != NULL;
}

void census_end_waits(struct census *census, uint64_t now)
{
    key_table_clear(&census->marks);
    for (struct coroutine *coroutine = census->coroutines; coroutine; coroutine = coroutine->hh.next) {
        wait_ledger_end(census->ledger, &coroutine->wait, now, !coroutine->held_time);
        coroutine->mark = (struct place_mark){0};
        coroutine->held_time = 0;
        coroutine->last_look = coroutine->last_change = now;
    }
}

static bool is_counted(void *context, vm_address thread)
{
    return find(context, thread) != NULL;
}

/* A sample of the heap soon finds most routes, and a survey of all of it finds the rest. They take turns. */
void census_survey(struct census *census, uint64_t deadline)
{
    uint32_t turn = census->survey_turn++ % COUNT_OF(census->surveys);
    struct coroutine_search *survey = &census->surveys[turn];
    uint64_t *start = &census->survey_starts[turn];
    if (!*start) {
        *start = monotonic_now();
        coroutine_search_begin(survey);
    }
    bool is_done = coroutine_search_continue(survey, deadline);
    uint64_t gap = monotonic_now() - census->covered_since;
    if (survey->has_learned && census->round && gap > census->longest_gap)
        census->longest_gap = gap;
    survey->has_learned = false;
    if (!is_done)
        return;
    if (!survey->has_left_out) {
        census->covered_since = *start > census->covered_since ? *start : census->covered_since;
    }
    *start = 0;
    if (survey->kind == SEARCH_ALL)
        coroutine_search_release(survey);
}

bool census_may_have_missed(const struct census *census, uint64_t span)
{
    uint64_t since = monotonic_now() - census->covered_since;
    uint64_t gap = since > census->longest_gap ? since : census->longest_gap;
    return census->was_cut_short || (gap > NOTABLE_GAP && gap > span / 4);
}

struct census *census_create(struct found_vm vm, struct reader *heap, struct wait_places *places,
                             struct wait_ledger *ledger, uint64_t since)
{
    struct census *census = allocate(1, sizeof *census);
    census->places = places;
    census->ledger = ledger;
    census->random = census->covered_since = monotonic_now();
    census->round_time = since;
    census->search = (struct coroutine_search){.kind = SEARCH_ROUTES,
                                               .vm = vm,
                                               .reader = heap,
                                               .routes = &census->routes,
                                               .visit = count_coroutine,
                                               .context = census};
    for (size_t i = 0; i < COUNT_OF(census->surveys); i++) {
        census->surveys[i] = census->search;
        census->surveys[i].kind = i ? SEARCH_ALL : SEARCH_SAMPLE;
        census->surveys[i].visit = is_counted;
    }
    census_survey(census, monotonic_now() + FIRST_SURVEY);
    return census;
}

void census_destroy(struct census *census)
{
    struct coroutine *coroutine = census->coroutines;
    HASH_CLEAR(hh, census->coroutines);
    for (struct coroutine *next; coroutine; coroutine = next) {
        next = coroutine->hh.next;
        free(coroutine);
    }
    coroutine_search_release(&census->search);
    for (size_t i = 0; i < COUNT_OF(census->surveys); i++)
        coroutine_search_release(&census->surveys[i]);
    key_table_deinit(&census->marks);
    routes_deinit(&census->routes);
    free(census->due.items);
    free(census);
}
