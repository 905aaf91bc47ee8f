#include "cli/report/abort_places.h"

#include <stdlib.h>

uint32_t abort_place_of_record(struct abort_places *places, const struct capture_abort *record)
{
    capture_id function = places->catalog->locations.items[record->start].function;
    uint32_t *place = key_table_at(&places->by_extent,
                                   KEY_OF_NUMBERS(function, record->first_position, record->last_position));
    if (!*place) {
        uint32_t *head = key_table_at(&places->by_function, function);
        *place = (uint32_t)places->places.count;
        *ARRAY_PUSH(places->places) =
            (struct abort_place){.function = function, .first = record, .next = *head};
        *head = *place;
    }
    return *place;
}

/* A VM that has given up for good outweighs another that has compiled the same code. */
static bool replaces(const struct capture_abort *later, const struct capture_abort *earlier)
{
    const uint32_t final = CAPTURE_ABORT_BLACKLISTED | CAPTURE_ABORT_JIT_OFF;
    return !earlier || later->vm == earlier->vm || later->flags & final || !(earlier->flags & final);
}

static uint64_t key_of_call(const struct capture_location *location)
{
    return key_of_pair(location->function, (uint32_t)location->position);
}

/* A sample may have met the stitch's continuation on the stack, or the trace that starts there. */
static void find_stitches(struct abort_places *places)
{
    const struct catalog *catalog = places->catalog;
    for (size_t i = 1; i < catalog->locations.count; i++) {
        if (catalog->locations.items[i].flags & CAPTURE_LOCATION_STITCHED)
            *key_table_at(&places->stitches, key_of_call(&catalog->locations.items[i])) = 1;
    }
    for (size_t i = 1; i < catalog->traces.count; i++) {
        const struct capture_trace *trace = &catalog->traces.items[i];
        if (trace->kind == CAPTURE_TRACE_STITCH)
            *key_table_at(&places->stitches, key_of_call(&catalog->locations.items[trace->start])) = 1;
    }
}

void abort_places_init(struct abort_places *places, const struct catalog *catalog)
{
    *places = (struct abort_places){.catalog = catalog,
                                    .blames = allocate(catalog->stacks.count, sizeof *places->blames)};
    *ARRAY_PUSH(places->places) = (struct abort_place){0};
    find_stitches(places);
    for (size_t i = 0; i < catalog->aborts.count; i++) {
        const struct capture_abort *record = &catalog->aborts.items[i];
        uint32_t index = abort_place_of_record(places, record);
        struct abort_place *place = &places->places.items[index];
        place->was_compiled |= record->flags & CAPTURE_ABORT_COMPILED;
        place->has_branch_event |= record->parent_number != 0;
        if (record->flags & CAPTURE_ABORT_EXACT || !replaces(record, place->state))
            continue;
        if (place->state &&
            (place->state->flags ^ record->flags) & (CAPTURE_ABORT_COMPILED | CAPTURE_ABORT_JIT_OFF))
            place->reason = NULL;
        place->state = record;
        if (*record->reason)
            place->reason = record;
    }
    for (size_t i = 1; i < catalog->traces.count; i++) {
        const struct capture_trace *trace = &catalog->traces.items[i];
        const struct capture_location *start = &catalog->locations.items[trace->start];
        uint32_t index = trace->parent_number ? 0 : key_table_get(&places->by_function, start->function);
        for (; index; index = places->places.items[index].next) {
            struct abort_place *place = &places->places.items[index];
            place->was_compiled |= catalog->locations.items[place->first->start].position == start->position;
        }
    }
}

void abort_places_deinit(struct abort_places *places)
{
    free(places->places.items);
    free(places->blames);
    key_table_deinit(&places->by_extent);
    key_table_deinit(&places->by_function);
    key_table_deinit(&places->stitches);
}

/* Entering and leaving a trace is the work of an interpreted caller. A loop enters at its last two
 * instructions. A function may leave at any return, so it counts unless there is other evidence. */
static bool is_cost_of_entry(const struct abort_place *place, uint64_t position, bool is_at_stitch)
{
    if (!place->state || !(place->state->flags & CAPTURE_ABORT_COMPILED) || is_at_stitch)
        return false;
    if (place->state->flags & CAPTURE_ABORT_FUNCTION)
        return !position || !(place->reason || place->has_branch_event);
    return position + 1 >= place->state->last_position;
}

static uint32_t innermost_place(const struct abort_places *places, const struct capture_location *location,
                                bool is_at_stitch)
{
    uint32_t best = 0;
    uint32_t best_size = UINT32_MAX;
    for (uint32_t i = key_table_get(&places->by_function, location->function); i;
         i = places->places.items[i].next) {
        const struct capture_abort *extent = places->places.items[i].first;
        uint32_t size = extent->last_position - extent->first_position;
        bool holds =
            extent->flags & CAPTURE_ABORT_FUNCTION || location->position - extent->first_position <= size;
        if (holds && size <= best_size &&
            !is_cost_of_entry(&places->places.items[i], location->position, is_at_stitch)) {
            best = i;
            best_size = size;
        }
    }
    return best;
}

/* What a loop calls is interpreted because the loop is, unless it has a reason of its own. */
static struct blame blame_stack(const struct abort_places *places, capture_id stack)
{
    const struct catalog *catalog = places->catalog;
    struct blame blame = {.is_known = true};
    capture_id callee = 0;
    for (; stack && !blame.place; stack = catalog->stacks.items[stack].caller) {
        const struct capture_location *location =
            &catalog->locations.items[catalog->stacks.items[stack].location];
        const struct capture_function *function = &catalog->functions.items[location->function];
        if (location->flags & CAPTURE_LOCATION_COMPILED)
            break;
        if (function->kind != CAPTURE_FUNCTION_LUA) {
            bool is_called = function->kind == CAPTURE_FUNCTION_BUILTIN ||
                             function->flags & CAPTURE_FUNCTION_CALLED_FROM_LUA;
            callee = is_called ? location->function : callee;
            continue;
        }
        /* A stitched builtin may call Lua back, which counts for that call too. */
        bool is_at_stitch = key_table_get(&places->stitches, key_of_call(location));
        if (is_at_stitch && !blame.is_at_stitch) {
            blame.is_at_stitch = true;
            blame.callee = callee;
        }
        callee = 0;
        blame.place = innermost_place(places, location, is_at_stitch);
    }
    return blame;
}

struct blame abort_blame(struct abort_places *places, const struct capture_sample *sample)
{
    struct blame *blame = &places->blames[sample->stack];
    if (!blame->is_known)
        *blame = blame_stack(places, sample->stack);
    return *blame;
}

bool compiling_could_save(const struct abort_places *places, const struct capture_sample *sample)
{
    if (sample->flags & (CAPTURE_SAMPLE_OFF_CPU | CAPTURE_SAMPLE_IN_KERNEL) ||
        sample->state == VM_STATE_TRACE)
        return false;
    if (sample->state != VM_STATE_C)
        return true;
    /* An interpreted FFI call converts its arguments in LuaJIT's own code. */
    const struct catalog *catalog = places->catalog;
    const struct capture_location *leaf =
        &catalog->locations.items[catalog->stacks.items[sample->stack].location];
    const struct capture_function *function = &catalog->functions.items[leaf->function];
    return function->kind == CAPTURE_FUNCTION_BUILTIN ||
           (catalog->modules.items[function->module].holds_vm &&
            !(function->flags & CAPTURE_FUNCTION_CALLED_FROM_LUA));
}

uint32_t abort_place_at(const struct abort_places *places, capture_id function, uint32_t first, uint32_t last)
{
    return key_table_get(&places->by_extent, KEY_OF_NUMBERS(function, first, last));
}
