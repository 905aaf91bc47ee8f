#include "cli/report/abort_rows.h"

#include <stdlib.h>
#include <string.h>

#include "cli/report/abort_places.h"

enum {
    /* Every compiled loop was interpreted while it warmed up. It is listed only if it costs
     * more than this. */
    COMPILED_LEAST_PERCENT = 2,
    COMPILED_LEAST_SAMPLES = 10
};

struct tally {
    uint64_t weight;
    /* The collector leaves a trace to finish each cycle,
     * so its time is no sign of a path that is not compiled. */
    uint64_t weight_outside_gc, samples_outside_gc;
    uint64_t weight_at_stitches;
    capture_id callee; /* at a stitch: the one with the most weight */
    uint64_t callee_weight;
    /* The commonest exact event of a root trace, and of any other. */
    const struct capture_abort *events[2];
    uint64_t event_counts[2], commonest_counts[2];
};

struct counter {
    struct abort_places *places;
    struct tally *tallies;
    struct key_table indexes;
    ARRAY(uint64_t) sums;
};

static uint64_t add_to_sum(struct counter *counter, uint64_t key, uint64_t amount)
{
    return *KEYED_ITEM(&counter->indexes, counter->sums, key) += amount;
}

static void count_sample(void *context, const struct profile_sample *sample)
{
    struct counter *counter = context;
    struct blame blame = abort_blame(counter->places, sample->record);
    struct tally *tally = &counter->tallies[blame.place];
    if (compiling_could_save(counter->places, sample->record)) {
        tally->weight += sample->weight;
        tally->weight_at_stitches += blame.is_at_stitch ? sample->weight : 0;
        if (sample->record->state != VM_STATE_GC) {
            tally->weight_outside_gc += sample->weight;
            tally->samples_outside_gc++;
        }
    }
    uint64_t weight = blame.place && blame.callee
                          ? add_to_sum(counter, key_of_pair(blame.place, blame.callee), sample->weight)
                          : 0;
    if (weight > tally->callee_weight) {
        tally->callee = blame.callee;
        tally->callee_weight = weight;
    }
}

static void count_events(struct counter *counter, const struct catalog *catalog)
{
    for (size_t i = 0; i < catalog->aborts.count; i++) {
        const struct capture_abort *event = &catalog->aborts.items[i];
        if (!(event->flags & CAPTURE_ABORT_EXACT))
            continue;
        uint32_t place = abort_place_of_record(counter->places, event);
        struct tally *tally = &counter->tallies[place];
        bool is_branch = event->parent_number;
        uint64_t count = add_to_sum(
            counter, key_of_text(event->reason, KEY_OF_NUMBERS(place, is_branch, event->stop)), event->count);
        tally->event_counts[is_branch] += event->count;
        if (count >= tally->commonest_counts[is_branch]) {
            tally->events[is_branch] = event;
            tally->commonest_counts[is_branch] = count;
        }
    }
}

static void take_reason(struct abort_row *row, const struct capture_abort *record)
{
    row->reason = copy_text(record->reason);
    row->vm_jit_is_off =
        record->flags & CAPTURE_ABORT_JIT_OFF && strcmp(record->reason, CAPTURE_REASON_FUNCTION_JIT_OFF) != 0;
    row->stop = record->stop;
    row->flags |= record->flags & (CAPTURE_ABORT_INFERRED | CAPTURE_ABORT_EXACT);
    row->parent_number = record->parent_number;
    row->parent_exit = record->parent_exit;
}

static void explain(struct abort_row *row, const struct catalog *catalog, const struct abort_place *place,
                    const struct tally *tally)
{
    bool is_compiled = row->flags & CAPTURE_ABORT_COMPILED;
    const struct capture_abort *event = tally->events[is_compiled || !tally->events[0]];
    row->abort_count = tally->event_counts[1] + (is_compiled ? 0 : tally->event_counts[0]);
    bool mostly_calls = is_compiled && tally->callee && tally->weight_at_stitches * 2 > tally->weight;
    /* A stitch has no abort event, and must not be hidden by the abort of some cheap path out of its loop. */
    if (event && !(row->flags & CAPTURE_ABORT_JIT_OFF) && !mostly_calls) {
        take_reason(row, event);
    } else if (mostly_calls) {
        const struct capture_function *callee = &catalog->functions.items[tally->callee];
        row->reason =
            format_text("NYI: %s %s, so the trace is stitched",
                        callee->kind == CAPTURE_FUNCTION_BUILTIN ? "FastFunc" : "C function", callee->name);
        row->stitched_at = tally->callee;
        row->flags |= CAPTURE_ABORT_INFERRED;
    } else if (place->reason) {
        take_reason(row, place->reason);
    } else {
        row->reason = copy_text(is_compiled ? "reason missed: a path out of its trace is not compiled"
                                            : "reason missed: LuaJIT no longer had it");
        row->reason_is_missed = true;
    }
}

static bool is_listed(const struct profile *profile, uint32_t flags, const struct tally *tally)
{
    if (!(flags & CAPTURE_ABORT_COMPILED))
        return tally->weight || tally->event_counts[0] || tally->event_counts[1];
    return tally->event_counts[1] ||
           (tally->samples_outside_gc >= COMPILED_LEAST_SAMPLES &&
            tally->weight_outside_gc * 100 >= profile->totals.weight * COMPILED_LEAST_PERCENT);
}

static void add_row(struct abort_rows *aborts, const struct profile *profile, const struct abort_place *place,
                    const struct tally *tally)
{
    uint32_t flags = place->state ? place->state->flags & ~(uint32_t)CAPTURE_ABORT_INFERRED
                                  : place->first->flags & CAPTURE_ABORT_FUNCTION;
    if (!is_listed(profile, flags, tally))
        return;
    struct abort_row *row = ARRAY_PUSH(aborts->rows);
    *row = (struct abort_row){.function = place->function,
                              .start = place->first->start,
                              .first_position = place->first->first_position,
                              .last_position = place->first->last_position,
                              .flags = flags,
                              .is_between_traces =
                                  place->was_compiled && !(flags & ~(uint32_t)CAPTURE_ABORT_FUNCTION),
                              .weight = tally->weight};
    explain(row, &profile->catalog, place, tally);
}

static int compare_rows(const void *left, const void *right)
{
    const struct abort_row *a = left;
    const struct abort_row *b = right;
    const uint64_t keys[][2] = {{b->weight, a->weight},
                                {b->abort_count, a->abort_count},
                                {a->function, b->function},
                                {a->first_position, b->first_position}};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (keys[i][0] != keys[i][1])
            return keys[i][0] < keys[i][1] ? -1 : 1;
    }
    return 0;
}

void abort_rows_init(struct abort_rows *aborts, struct profile *profile)
{
    struct abort_places *places = allocate(1, sizeof *places);
    *aborts = (struct abort_rows){.places = places};
    abort_places_init(places, &profile->catalog);
    if (!profile->catalog.aborts.count)
        return;
    struct counter counter = {.places = places,
                              .tallies = allocate(places->places.count, sizeof *counter.tallies)};
    profile_each_sample(profile, count_sample, &counter);
    count_events(&counter, &profile->catalog);
    for (size_t i = 1; i < places->places.count; i++)
        add_row(aborts, profile, &places->places.items[i], &counter.tallies[i]);
    if (aborts->rows.count)
        qsort(aborts->rows.items, aborts->rows.count, sizeof *aborts->rows.items, compare_rows);
    for (size_t i = 0; i < aborts->rows.count; i++) {
        const struct abort_row *row = &aborts->rows.items[i];
        places->places.items[abort_place_at(places, row->function, row->first_position, row->last_position)]
            .row = (uint32_t)i + 1;
    }
    free(counter.tallies);
    free(counter.sums.items);
    key_table_deinit(&counter.indexes);
}

void abort_rows_deinit(struct abort_rows *aborts)
{
    for (size_t i = 0; i < aborts->rows.count; i++)
        free(aborts->rows.items[i].reason);
    free(aborts->rows.items);
    abort_places_deinit(aborts->places);
    free(aborts->places);
}

const struct abort_row *abort_row_of_sample(struct abort_rows *aborts, const struct capture_sample *sample)
{
    uint32_t row = aborts->places->places.items[abort_blame(aborts->places, sample).place].row;
    return row && compiling_could_save(aborts->places, sample) ? &aborts->rows.items[row - 1] : NULL;
}

const char *reason_in_words(const char *reason)
{
    return strcmp(reason, "blacklisted") == 0 ? "reaches blacklisted code" : reason;
}
