#include "cli/dump/coroutine_groups.h"

#include "base/clock.h"
#include "cli/coroutines/search.h"
#include "cli/coroutines/wait_reader.h"
#include "cli/report/rows.h"

#define LEAST_SEARCH (50 * MILLISECOND)
#define LONGEST_COUNT (2 * SECOND)

struct grouping {
    struct dump_subject *subject;
    struct found_vm vm;
    struct wait_reader waits;
    ARRAY(vm_address) surveyed;
    struct key_table counted;
    ARRAY(json_t *) groups;
    struct key_table group_index;
};

static bool note_coroutine(void *context, vm_address thread)
{
    struct grouping *grouping = context;
    *ARRAY_PUSH(grouping->surveyed) = thread;
    return false;
}

static bool count_coroutine(void *context, vm_address thread)
{
    struct grouping *grouping = context;
    struct dump_subject *subject = grouping->subject;
    struct wait_reader *waits = &grouping->waits;
    if ((*key_table_at(&grouping->counted, thread))++ ||
        wait_reader_look(waits, grouping->vm, thread, &(struct wait_mark){0}) == WAIT_NONE)
        return true;
    wait_reader_walk(waits);
    json_t **group = KEYED_ITEM(&grouping->group_index, grouping->groups,
                                key_of_waiting_stack(subject->heap, &waits->stack));
    if (!*group) {
        remote_target_learn(subject->remote, &waits->stack);
        subject->encoder->stack = waits->stack;
        /* The encoder must see the closures that the walk has seen. */
        subject->encoder->walker.reader = *subject->heap;
        reader_forget(&waits->copy_reader);
        *group = dump_add_coroutine(subject, &waits->copy_reader, waits->bases);
        reader_forget(subject->heap);
    }
    row_add_count(*group, "count", 1);
    return true;
}

/* Returns whether it left nothing out. */
static bool search_heap(struct grouping *grouping, struct routes *routes, enum search_kind kind,
                        uint64_t deadline)
{
    struct coroutine_search search = {.kind = kind,
                                      .vm = grouping->vm,
                                      .reader = grouping->subject->heap,
                                      .routes = routes,
                                      .visit = kind == SEARCH_ROUTES ? count_coroutine : note_coroutine,
                                      .context = grouping};
    coroutine_search_begin(&search);
    bool is_whole = coroutine_search_continue(&search, deadline) && !search.has_left_out;
    coroutine_search_release(&search);
    return is_whole;
}

/* A survey takes a while, in which a busy server makes many coroutines. So they are counted afterwards, in
 * one quick pass along the routes that the surveys have found. */
static bool group_coroutines(struct grouping *grouping, uint64_t deadline)
{
    struct routes routes = {0};
    uint64_t soon = monotonic_now() + LEAST_SEARCH;
    bool is_whole = search_heap(grouping, &routes, SEARCH_SAMPLE, deadline > soon ? deadline : soon) ||
                    search_heap(grouping, &routes, SEARCH_ALL, deadline);
    is_whole &= search_heap(grouping, &routes, SEARCH_ROUTES,
                            deadline == UINT64_MAX ? deadline : monotonic_now() + LONGEST_COUNT);
    while (grouping->surveyed.count)
        count_coroutine(grouping, grouping->surveyed.items[--grouping->surveyed.count]);
    routes_deinit(&routes);
    return is_whole;
}

void dump_coroutines(struct dump_subject *subject, uint64_t deadline)
{
    struct grouping *grouping = allocate(1, sizeof *grouping);
    grouping->subject = subject;
    wait_reader_init(&grouping->waits, subject->heap, &subject->remote->target, &subject->busy);
    for (size_t i = 0; i < subject->vms.count; i++) {
        grouping->vm = subject->vms.items[i];
        if (!group_coroutines(grouping, deadline))
            dump_warn(subject->dump, "some coroutines may be missing: the heap could not be searched whole "
                                     "in time. To list them all, take a core with gcore and use --core");
    }
    wait_reader_deinit(&grouping->waits);
    free(grouping->surveyed.items);
    free(grouping->groups.items);
    key_table_deinit(&grouping->counted);
    key_table_deinit(&grouping->group_index);
    free(grouping);
}
