/* Finds the coroutines that a VM can still reach, from its registry, its globals and the running stacks.
 * Weak references do not count. The VM may be running: what changes during the search may be missed, but
 * is not misread. Unlike symbolize/heap/references.h, which visits all of a heap that stands still, it copies
 * each table or stack at once, and follows only what can lead to a coroutine. */
#pragma once

#include "cli/coroutines/routes.h"
#include "symbolize/vm/vm_search.h"

enum search_kind {
    SEARCH_ROUTES, /* follows the known routes only */
    SEARCH_SAMPLE, /* learns routes from a few objects of each kind, at a bounded cost */
    SEARCH_ALL     /* learns routes from every object */
};

/* Gets each coroutine once, whatever its state, and the main thread too. Returns whether the known routes had
 * led to it already, so that there is nothing to learn. */
typedef bool coroutine_visitor(void *context, vm_address thread);

struct reached_object {
    vm_address address;
    uint64_t step;
    uint32_t trail;
    uint32_t next_slot; /* of a large table, which is read in parts */
    uint8_t type;
};

typedef ARRAY(struct reached_object) object_list;

/* Set the members of the first group, and zero the rest. */
struct coroutine_search {
    enum search_kind kind;
    struct found_vm vm;
    struct reader *reader;
    struct routes *routes;
    coroutine_visitor *visit;
    void *context;

    uint64_t object_count; /* read so far */
    bool has_left_out; /* objects that this kind of search should have read, or that a sample did not draw */
    bool has_learned;  /* the caller may clear it */

    object_list queue, urgent, waiting_stacks;
    size_t queue_start;
    bool is_past_stacks;
    struct key_table seen, seen_before, step_counts, weakness;
    struct trails trails;
    ARRAY(uint64_t) words;
    uint64_t random;
};

/* Starts, or starts again. */
void coroutine_search_begin(struct coroutine_search *search);

/* Goes on until all is done, and then returns true, or until `deadline` on the monotonic clock. */
bool coroutine_search_continue(struct coroutine_search *search, uint64_t deadline);

/* Frees its memory. It may begin again. */
void coroutine_search_release(struct coroutine_search *search);
