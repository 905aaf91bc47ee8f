#include "cli/stalls/idle_places.h"

#include "cli/stalls/thread_order.h"

enum {
    /* The run is cut into this many slices, one for each bit of wait_place.slices. */
    SLICES = 64,
    /* A place is frequent if it has at least 1/FREQUENT_PART as many slices as the thread's
     * most frequent place. */
    FREQUENT_PART = 3,
};

/* Where one thread blocks: a stack of functions, at whatever lines. */
struct wait_place {
    capture_id thread;
    uint64_t lua_key;   /* stands for its Lua functions */
    uint32_t lua_depth; /* how many they are */
    capture_id stack, call;
    uint64_t slices; /* in which a wait began here */
    uint64_t weight;
    bool is_errand, is_idle;
};

struct survey {
    struct idle_places *idle;
    struct key_table by_functions;
    uint32_t *current; /* by thread: the number of the place that it is blocked in, or 0 */
};

/* Calls that wait for something that the thread itself began. */
static bool is_errand(const char *name)
{
    static const char *const calls[] = {"fsync",  "fdatasync", "msync",       "flock",      "connect",
                                        "system", "pclose",    "getaddrinfo", "os.execute", "gethostbyname"};
    name += strspn(name, "_");
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        if (strcmp(name, calls[i]) == 0)
            return true;
    return false;
}

static capture_id function_at(const struct catalog *catalog, capture_id stack)
{
    return catalog->locations.items[catalog->stacks.items[stack].location].function;
}

/* A hash of the outermost `depth` Lua functions of a stack that has `lua_depth` of them. */
static uint64_t key_of_lua_callers(const struct catalog *catalog, const struct wait_place *place,
                                   uint32_t depth)
{
    uint64_t key = 0;
    uint32_t left = place->lua_depth;
    for (capture_id stack = place->stack; stack; stack = catalog->stacks.items[stack].caller) {
        capture_id function = function_at(catalog, stack);
        if (catalog->functions.items[function].kind == CAPTURE_FUNCTION_LUA && left-- <= depth)
            key = KEY_OF_NUMBERS(key, function);
    }
    return key;
}

static uint32_t place_number(struct survey *survey, capture_id thread, capture_id innermost)
{
    const struct catalog *catalog = &survey->idle->profile->catalog;
    uint32_t *number = key_table_at(&survey->idle->by_stack, key_of_pair(thread, innermost));
    if (*number)
        return *number;
    struct wait_place place = {.thread = thread, .stack = innermost, .call = function_at(catalog, innermost)};
    for (capture_id stack = innermost; stack; stack = catalog->stacks.items[stack].caller) {
        const struct capture_function *function = &catalog->functions.items[function_at(catalog, stack)];
        place.is_errand |=
            !place.lua_depth && function->kind != CAPTURE_FUNCTION_LUA && is_errand(function->name);
        place.lua_depth += function->kind == CAPTURE_FUNCTION_LUA;
    }
    place.lua_key = key_of_lua_callers(catalog, &place, place.lua_depth);
    struct wait_place *found = KEYED_ITEM(&survey->by_functions, survey->idle->places,
                                          KEY_OF_NUMBERS(thread, place.lua_key, place.call, place.is_errand));
    if (!found->weight)
        *found = place;
    return *number = (uint32_t)(found - survey->idle->places.items) + 1;
}

static void note_sample(void *context, capture_id thread, const struct thread_sample *sample)
{
    struct survey *survey = context;
    uint32_t number =
        sample->flags & CAPTURE_SAMPLE_OFF_CPU ? place_number(survey, thread, sample->stack) : 0;
    if (number) {
        struct wait_place *place = &survey->idle->places.items[number - 1];
        place->weight += sample->weight;
        if (number != survey->current[thread])
            place->slices |= UINT64_C(1)
                             << sample->time / (survey->idle->profile->duration / SLICES + 1) % SLICES;
    }
    survey->current[thread] = number;
}

struct thread_habits {
    int most_slices;
    const struct wait_place *loop; /* where its main loop waits */
};

static bool is_frequent(const struct wait_place *place, const struct thread_habits *habits)
{
    return FREQUENT_PART * __builtin_popcountll(place->slices) >= habits->most_slices;
}

/* A loop may wait in more than one call, as for the screen and then for its next turn. */
static bool is_idle(const struct catalog *catalog, const struct wait_place *place,
                    const struct thread_habits *habits)
{
    const struct wait_place *loop = habits->loop;
    if (place->is_errand || !loop || place->lua_depth > loop->lua_depth ||
        place->lua_key != key_of_lua_callers(catalog, loop, place->lua_depth))
        return false;
    return place->lua_depth < loop->lua_depth || place->call == loop->call || is_frequent(place, habits) ||
           catalog->functions.items[place->call].kind == CAPTURE_FUNCTION_UNKNOWN;
}

static void judge_places(struct idle_places *idle)
{
    const struct catalog *catalog = &idle->profile->catalog;
    struct thread_habits *threads = allocate(catalog->threads.count, sizeof *threads);
    struct wait_place *places = idle->places.items;
    for (size_t i = 0; i < idle->places.count; i++) {
        struct thread_habits *habits = &threads[places[i].thread];
        if (!places[i].is_errand && __builtin_popcountll(places[i].slices) > habits->most_slices)
            habits->most_slices = __builtin_popcountll(places[i].slices);
    }
    for (size_t i = 0; i < idle->places.count; i++) {
        const struct wait_place *place = &places[i], *best = threads[place->thread].loop;
        if (!place->is_errand && is_frequent(place, &threads[place->thread]) &&
            (!best || place->lua_depth < best->lua_depth ||
             (place->lua_depth == best->lua_depth && place->weight > best->weight)))
            threads[place->thread].loop = place;
    }
    for (size_t i = 0; i < idle->places.count; i++)
        places[i].is_idle = is_idle(catalog, &places[i], &threads[places[i].thread]);
    free(threads);
}

void idle_places_init(struct idle_places *idle, struct profile *profile)
{
    *idle = (struct idle_places){.profile = profile};
    if (profile->mode != CAPTURE_MODE_WALL)
        return;
    struct survey survey = {.idle = idle,
                            .current = allocate(profile->catalog.threads.count, sizeof(uint32_t))};
    each_sample_in_thread_order(profile, note_sample, &survey);
    judge_places(idle);
    key_table_deinit(&survey.by_functions);
    free(survey.current);
}

void idle_places_deinit(struct idle_places *idle)
{
    free(idle->places.items);
    key_table_deinit(&idle->by_stack);
}

bool is_idle_place(const struct idle_places *idle, capture_id thread, capture_id stack)
{
    uint32_t number = key_table_get(&idle->by_stack, key_of_pair(thread, stack));
    return !number || idle->places.items[number - 1].is_idle;
}
