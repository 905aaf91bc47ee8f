#include "agent/instruments/allocation_sampler.h"

#include <errno.h>
#include <stdlib.h>

#include "agent/instruments/emit.h"
#include "agent/instruments/finalized_object.h"
#include "agent/sampler/guarded_reads.h"
#include "agent/sampler/instrument_state.h"
#include "contract/record_heap.h"

enum {
    /* While nothing is sampled, a thread checks for a new recording after this many bytes. */
    IDLE_BYTES = 4096
};

_Thread_local struct sample_points allocation_points;
static _Thread_local uint32_t points_recording_key;

static _Atomic uint64_t newest_block;
/* Freed while the ring was full. Unless the recorder is told, they look like leaks. */
static struct sampled_block *_Atomic unreported;

uint64_t allocation_sampler_newest(void)
{
    return newest_block;
}

static void report_freed(struct sampled_block *block)
{
    struct record_heap record = {HEAP_FREED, block->number};
    if (!instrument_is_wanted(INSTRUMENT_ALLOCATIONS) || block->recording_key != recording_key() ||
        emit_record(RECORD_HEAP, &record, sizeof record)) {
        free(block);
        return;
    }
    block->next = unreported;
    while (!atomic_compare_exchange_weak(&unreported, &block->next, block)) {
    }
}

static void report_again(void)
{
    struct sampled_block *block = unreported ? atomic_exchange(&unreported, NULL) : NULL;
    while (block) {
        struct sampled_block *next = block->next;
        report_freed(block);
        block = next;
    }
}

struct heap {
    vm_address global;
    const void *context;
    const struct vm_layout *layout;
};

/* If the block's VM is unknown, match it by its allocator's context. */
static bool is_in_heap(const struct sampled_block *block, void *argument)
{
    const struct heap *heap = argument;
    return block->global ? block->global == heap->global : block->context == heap->context;
}

static bool is_finalized(const struct sampled_block *block, void *argument)
{
    const struct heap *heap = argument;
    return block->global == heap->global && block->may_be_object &&
           is_finalized_object(heap->layout, block->address);
}

void allocation_sampler_drop_finalized(vm_address global, const struct vm_layout *layout)
{
    struct heap heap = {.global = global, .layout = layout};
    for (struct sampled_block *next, *block = sampled_blocks_take_if(is_finalized, &heap); block;
         block = next) {
        next = block->next;
        report_freed(block);
    }
}

void allocation_sampler_forget_heap(vm_address global, const void *context)
{
    struct heap heap = {.global = global, .context = context};
    for (struct sampled_block *next, *block = sampled_blocks_take_if(is_in_heap, &heap); block;
         block = next) {
        next = block->next;
        if (block->global)
            free(block);
        else
            report_freed(block);
    }
}

static uint64_t sampled_weight(size_t growth)
{
    const struct session *session = current_session();
    if (!session || !instrument_is_wanted(INSTRUMENT_ALLOCATIONS)) {
        allocation_points.until_next = IDLE_BYTES;
        return 0;
    }
    uint32_t key = recording_key();
    uint64_t bytes = session->settings.alloc_interval;
    bytes += !bytes;
    if (points_recording_key != key) {
        points_recording_key = key;
        sampled_blocks_keep_only(key);
        /* Start from the clock, so that the numbers are above any that this process used before an exec. */
        atomic_compare_exchange_strong(&newest_block, &(uint64_t){0}, monotonic_now());
        sample_points_init(&allocation_points, bytes, monotonic_now() ^ (uintptr_t)&allocation_points << 16);
        allocation_points.until_next -= (int64_t)growth;
    }
    return sample_points_passed(&allocation_points, bytes) * bytes;
}

struct writing {
    struct agent_thread *thread;
    struct sample_facts facts;
    bool is_written;
};

static void write_stack(void *argument)
{
    struct writing *writing = argument;
    writing->is_written = agent_thread_write_sample(writing->thread, &writing->facts);
}

/* Writes the walked stack as a sample, and tracks the block from now on if the recorder tracks it. */
static void write_sample(struct agent_thread *thread, uint64_t weight, uint64_t walk_time,
                         const void *context, const void *address, bool may_be_object)
{
    struct writing writing = {.thread = thread, .facts = {.time = monotonic_now(), .weight = weight}};
    struct record_heap record = {HEAP_ALLOCATED, ++newest_block};
    guarded_reads_run(thread, NULL, write_stack, &writing);
    struct sampled_block *block = writing.is_written ? malloc(sizeof *block) : NULL;
    ring_counts_add_time(&thread->ring->counts, walk_time + monotonic_now() - writing.facts.time);
    if (!block || !ring_write(&thread->work->writer.ring, RECORD_HEAP, &record, sizeof record)) {
        free(block);
        return;
    }
    *block = (struct sampled_block){.context = context,
                                    .global = thread->work->stack.global,
                                    .number = record.subject,
                                    .recording_key = points_recording_key,
                                    .may_be_object = may_be_object};
    sampled_blocks_put(block, address);
}

/* When a block shrinks, each of its samples survives with the probability that its byte is still inside. */
static void follow(struct sampled_block *samples, void *address, size_t old_size, size_t new_size)
{
    while (samples) {
        struct sampled_block *next = samples->next;
        samples->may_be_object = false;
        if (new_size >= old_size || sample_points_random(&allocation_points, old_size) < new_size)
            sampled_blocks_put(samples, address);
        else
            report_freed(samples);
        samples = next;
    }
}

void *allocation_sampler_slow_path(void *context, void *block, size_t old_size, size_t new_size,
                                   lua_Alloc original)
{
    int saved_errno = errno;
    /* Walk and look up before reallocating: the block may be the Lua stack, and once it is freed its address
     * may be reused. */
    uint64_t weight = allocation_points.until_next < 0 ? sampled_weight(new_size - old_size) : 0;
    struct agent_thread *thread = weight ? agent_thread_enter() : NULL;
    uint64_t walk_time = 0;
    if (thread) {
        uint64_t start = monotonic_now();
        walk_from_allocator(thread);
        walk_time = monotonic_now() - start;
    }
    struct sampled_block *samples =
        block && sampled_blocks_may_hold(block) ? sampled_blocks_take(block) : NULL;
    errno = saved_errno;

    void *result = original(context, block, old_size, new_size);

    saved_errno = errno;
    if (thread) {
        if (result)
            write_sample(thread, weight, walk_time, context, result,
                         !block && new_size >= SMALLEST_FINALIZED_OBJECT);
        agent_thread_leave(thread);
        report_again();
    }
    if (new_size && !result)
        follow(samples, block, old_size, old_size);
    else
        follow(samples, result, old_size, new_size);
    errno = saved_errno;
    return result;
}
