#include "agent/instruments/allocator.h"

#include "agent/instruments/allocation_sampler.h"
#include "agent/instruments/emit.h"
#include "contract/record_heap.h"

/* There is one wrapper for each allocator function, and the VM keeps its own context. So a wrapper needs no
 * memory for a VM, a single store installs or removes it, and a copy of its address stays valid. */
#define EACH_WRAPPER(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7)

#define WRAPPER_NAME(index) sampling_allocator_##index,
/* NOLINTNEXTLINE(bugprone-macro-parentheses): it defines a function */
#define DEFINE_WRAPPER(index)                                                                                \
    static __attribute__((aligned(64))) void *sampling_allocator_##index(void *context, void *block,         \
                                                                         size_t old_size, size_t new_size)   \
    {                                                                                                        \
        return allocation_sampler_call(context, block, old_size, new_size,                                   \
                                       atomic_load_explicit(&originals[index], memory_order_relaxed));       \
    }

enum {
    WRAPPERS = 8,
    /* A block that is allocated during a sweep cannot be collected until the next cycle. */
    COLLECTIONS_TO_JUDGE = 2
};

static _Atomic lua_Alloc originals[WRAPPERS];
EACH_WRAPPER(DEFINE_WRAPPER)
static const lua_Alloc wrappers[WRAPPERS] = {EACH_WRAPPER(WRAPPER_NAME)};

static lua_Alloc *allocator_of(const struct attachment *attachment)
{
    return vm_member(attachment->global, attachment->lua->layout->global.allocator);
}

static bool wrap(struct attachment *attachment, lua_State *state)
{
    const struct host_lua *lua = attachment->lua;
    lua_Alloc present = lua->api.getallocf(state, NULL);
    if (lua->layout->global.allocator == LAYOUT_ABSENT || *allocator_of(attachment) != present)
        return false;
    for (unsigned i = 0; i < WRAPPERS; i++) {
        lua_Alloc original = NULL;
        if (atomic_compare_exchange_strong(&originals[i], &original, present) || present == original ||
            present == wrappers[i]) {
            *allocator_of(attachment) = wrappers[i];
            return true;
        }
    }
    return false;
}

void allocator_remove(struct attachment *attachment)
{
    for (unsigned i = 0; attachment->samples_allocations && i < WRAPPERS; i++) {
        if (*allocator_of(attachment) == wrappers[i]) {
            *allocator_of(attachment) = originals[i];
            attachment->samples_allocations = false;
        }
    }
}

static void report(const struct attachment *attachment, enum heap_event event)
{
    struct record_heap record = {event, attachment->global};
    emit_record(RECORD_HEAP, &record, sizeof record);
}

void allocator_note_collection(struct attachment *attachment)
{
    uint64_t newest = allocation_sampler_newest();
    if (attachment->sample_seen != newest)
        attachment->collections_to_report = COLLECTIONS_TO_JUDGE;
    attachment->sample_seen = newest;
    if (attachment->collections_to_report) {
        attachment->collections_to_report--;
        allocation_sampler_drop_finalized(attachment->global, attachment->lua->layout);
        report(attachment, HEAP_COLLECTED);
    }
}

void allocator_install(struct attachment *attachment, lua_State *state)
{
    if (attachment->heap_recording_key != recording_key()) {
        attachment->heap_recording_key = recording_key();
        report(attachment, HEAP_OPENED);
    }
    if (!attachment->samples_allocations)
        attachment->samples_allocations = sampled_blocks_init() && wrap(attachment, state);
}

void allocator_close(struct attachment *attachment, lua_State *state)
{
    if (!attachment->heap_recording_key)
        return;
    if (instrument_is_wanted(INSTRUMENT_ALLOCATIONS))
        report(attachment, HEAP_CLOSED);
    allocator_remove(attachment);
    void *context = NULL;
    attachment->lua->api.getallocf(state, &context);
    allocation_sampler_forget_heap(attachment->global, context);
}
