#include "cli/decode/heap_naming.h"

#include "base/clock.h"
#include "cli/decode/naming.h"
#include "symbolize/lua/heap_names.h"

enum {
    MAX_ATTEMPTS = 4,
    MAX_MISSES_FOR_C = 2, /* a library stores its functions as it is opened */
    MAX_PAGES = 2048,     /* that one search may copy: names beyond them are not found */
    FIRST_RETRY_NANOSECONDS = 100 * 1000 * 1000, /* then four times as long each time */
    REST_FACTOR = 200,
    GAP_FACTOR = 25,                     /* between two searches, so that each finds several names */
    RETRY_GAP_FACTOR = 200,              /* before one that is only for names that were not found before */
    BURST_NANOSECONDS = 50 * 1000 * 1000 /* of searching before the first rest: start-up needs the most */
};

static bool is_named(const struct wanted_name *wanted)
{
    return wanted->lua ? wanted->lua->rank >= NAME_FROM_HEAP : *wanted->c->lua_name.text != '\0';
}

static bool share_vm(const struct wanted_name *a, const struct wanted_name *b)
{
    return a->target.id == b->target.id && a->global == b->global;
}

/* The upvalues of the functions that were sampled lead to local functions that no table holds. */
static void add_sampled_closures(const struct decoder *decoder, uint64_t target, struct heap_search *search)
{
    for (const struct decoder_stream *stream = decoder->streams; stream; stream = stream->next) {
        for (size_t i = 0; stream->target.id == target && i < PROTOTYPE_SLOTS; i++) {
            if (stream->functions[i] && stream->functions[i]->prototype->closure)
                *ARRAY_PUSH(search->closures) = stream->functions[i]->prototype->closure;
        }
    }
}

/* A daemon's first process loads the code and exits, but its children have that heap at the same address. */
static struct target_access heir_of(const struct decoder *decoder, const struct wanted_name *wanted)
{
    struct target_access heir = wanted->target;
    for (const struct decoded_vm *vm = decoder->vms; vm; vm = vm->hh.next) {
        if (vm->global == wanted->global && vm->target.id != wanted->target.id)
            heir = vm->target;
    }
    return heir;
}

static struct heap_holders *holders_in_vm(struct naming *naming, const struct wanted_name *wanted)
{
    if (naming->holders_target != wanted->target.id || naming->holders_global != wanted->global)
        heap_holders_deinit(&naming->holders);
    naming->holders_target = wanted->target.id;
    naming->holders_global = wanted->global;
    return &naming->holders;
}

static void take_name(struct decoder *decoder, const struct wanted_name *wanted,
                      const struct heap_target *target, bool was_readable)
{
    if (*target->name.text && wanted->lua)
        naming_learn_from_heap(decoder, wanted->lua, &target->name);
    else if (*target->name.text)
        c_function_rename(decoder, wanted->c, &target->name);
    else if (wanted->lua && was_readable)
        *naming_failure_of(decoder->naming, wanted->lua) = wanted->lua->variant;
}

static void count_attempt(struct wanted_name *wanted, const struct heap_target *target, bool was_readable,
                          bool was_recalled, uint64_t now)
{
    bool was_whole = was_readable && !was_recalled;
    if (was_whole && wanted->c && wanted->c->without_closure)
        wanted->c->without_closure->is_held_nowhere = !*target->name.text && !target->is_ambiguous;
    if (was_whole && wanted->is_postponed) {
        wanted->attempts = MAX_ATTEMPTS;
    } else if (wanted->due <= now && (!was_recalled || target->is_new)) {
        wanted->misses += was_readable;
        wanted->due = now + ((uint64_t)FIRST_RETRY_NANOSECONDS << 2 * wanted->attempts++);
    }
}

static void search_vm(struct decoder *decoder, struct wanted_name first, uint64_t now)
{
    struct wanted_name *end = decoder->naming->wanted.items + decoder->naming->wanted.count;
    struct heap_search search = {.memory = first.target.methods->open_memory(&first.target, MAX_PAGES),
                                 .global = first.global,
                                 .layout = first.layout,
                                 .known = holders_in_vm(decoder->naming, &first)};
    for (struct wanted_name *wanted = decoder->naming->wanted.items; wanted < end; wanted++) {
        if (share_vm(wanted, &first))
            *ARRAY_PUSH(search.targets) =
                (struct heap_target){.address = wanted->address,
                                     .closure = wanted->c ? wanted->c->closure : 0,
                                     .prototype = wanted->lua ? wanted->lua->prototype : NULL,
                                     .is_new = !wanted->attempts && !wanted->is_postponed};
    }
    add_sampled_closures(decoder, first.target.id, &search);
    bool is_readable = heap_search_run(&search);
    struct target_access next_target = is_readable ? first.target : heir_of(decoder, &first);
    first.target.methods->close_memory(search.memory);

    const struct heap_target *target = search.targets.items;
    for (struct wanted_name *wanted = decoder->naming->wanted.items; wanted < end; wanted++) {
        if (!share_vm(wanted, &first))
            continue;
        take_name(decoder, wanted, target, is_readable);
        count_attempt(wanted, target++, is_readable, search.was_recalled, now);
        wanted->target = next_target;
    }
    free(search.targets.items);
    free(search.closures.items);
}

static void drop_finished(struct decoder *decoder)
{
    struct naming *naming = decoder->naming;
    size_t kept = 0;
    for (size_t i = 0; i < naming->wanted.count; i++) {
        struct wanted_name wanted = naming->wanted.items[i];
        if (is_named(&wanted) || wanted.attempts >= MAX_ATTEMPTS ||
            (wanted.c && wanted.misses >= MAX_MISSES_FOR_C)) {
            naming_give_up(decoder, &wanted);
            lua_function_release(wanted.lua);
        } else {
            naming->wanted.items[kept++] = wanted;
        }
    }
    naming->wanted.count = kept;
}

static bool has_credit(const struct naming *naming, uint64_t now)
{
    return naming->rest_until <= now + (uint64_t)BURST_NANOSECONDS * REST_FACTOR;
}

static void search_and_rest(struct decoder *decoder, struct wanted_name first, uint64_t now)
{
    struct naming *naming = decoder->naming;
    uint64_t start = read_clock(CLOCK_THREAD_CPUTIME_ID);
    search_vm(decoder, first, now);
    uint64_t spent = read_clock(CLOCK_THREAD_CPUTIME_ID) - start;
    naming->rest_until = (naming->rest_until > now ? naming->rest_until : now) + spent * REST_FACTOR;
    naming->next_search = now + spent * GAP_FACTOR;
    if (naming->next_retry < now + spent * RETRY_GAP_FACTOR)
        naming->next_retry = now + spent * RETRY_GAP_FACTOR;
}

void heap_naming_step(struct decoder *decoder)
{
    struct naming *naming = decoder->naming;
    drop_finished(decoder);
    uint64_t now = monotonic_now();
    /* One VM a call, so that the rings are drained in between. */
    for (size_t i = naming->wanted.count; i-- && has_credit(naming, now) && naming->next_search <= now;) {
        const struct wanted_name *wanted = &naming->wanted.items[i];
        if (wanted->due <= now && (!wanted->attempts || naming->next_retry <= now)) {
            search_and_rest(decoder, naming->wanted.items[i], now);
            break;
        }
    }
}

void heap_naming_last_chance(struct decoder *decoder, uint64_t target)
{
    struct naming *naming = decoder->naming;
    uint64_t now = monotonic_now();
    for (size_t i = naming->wanted.count; i-- && has_credit(naming, now);) {
        const struct wanted_name *wanted = &naming->wanted.items[i];
        if (wanted->target.id == target && !wanted->attempts && !is_named(wanted))
            search_and_rest(decoder, *wanted, now);
    }
}

void heap_naming_finish(struct decoder *decoder)
{
    struct naming *naming = decoder->naming;
    drop_finished(decoder);
    for (size_t i = 0; i < naming->wanted.count; i++)
        if (!naming->wanted.items[i].attempts)
            search_vm(decoder, naming->wanted.items[i], monotonic_now());
}
