#include "cli/decode/live_blocks.h"

#include <uthash.h>
#include <utlist.h>

#include "contract/record_heap.h"

struct sampled_block {
    uint64_t number;
    struct heap *heap;  /* NULL if the free came first, in another thread's ring */
    uint64_t judged_at; /* the count of collections that makes it live */
    struct capture_sample sample;
    struct sampled_block *prev, *next; /* in its heap */
    UT_hash_handle hh;
};

/* Of one VM. What the host allocates with no Lua running goes to the address 0. */
struct heap {
    vm_address global;
    uint64_t collections;
    struct sampled_block *blocks;
    struct heap *next_closed;
    UT_hash_handle hh;
};

struct process_heaps {
    capture_id process;
    struct sampled_block *blocks;
    struct heap *open, *closed;
    UT_hash_handle hh;
};

static struct process_heaps *process_of(struct decoder_stream *stream)
{
    struct process_heaps *process;
    HASH_FIND(hh, stream->decoder->heaps, &stream->process, sizeof stream->process, process);
    if (!process) {
        process = allocate(1, sizeof *process);
        process->process = stream->process;
        HASH_ADD(hh, stream->decoder->heaps, process, sizeof process->process, process);
    }
    return process;
}

static struct heap *heap_of(struct process_heaps *process, vm_address global)
{
    struct heap *heap;
    HASH_FIND(hh, process->open, &global, sizeof global, heap);
    if (!heap) {
        heap = allocate(1, sizeof *heap);
        heap->global = global;
        HASH_ADD(hh, process->open, global, sizeof global, heap);
    }
    return heap;
}

static void remove_block(struct process_heaps *process, struct sampled_block *block)
{
    if (block->heap)
        DL_DELETE(block->heap->blocks, block);
    HASH_DEL(process->blocks, block); /* NOLINT(clang-analyzer-*): it is in the table */
    free(block);
}

/* An allocation and its free cancel, in either order. Returns the new entry, if this is the first of them. */
static struct sampled_block *add_or_cancel(struct process_heaps *process, uint64_t number)
{
    struct sampled_block *block;
    HASH_FIND(hh, process->blocks, &number, sizeof number, block);
    if (block) {
        remove_block(process, block);
        return NULL;
    }
    block = allocate(1, sizeof *block);
    block->number = number;
    HASH_ADD(hh, process->blocks, number, sizeof number, block);
    return block;
}

static void note_allocation(struct process_heaps *process, struct decoder_stream *stream, uint64_t number)
{
    struct sampled_block *block =
        is_written(stream->decoder, stream->last_sample.written) ? add_or_cancel(process, number) : NULL;
    if (!block)
        return;
    block->sample = stream->last_sample.sample;
    block->heap = heap_of(process, stream->last_sample.global);
    uint32_t phase = block->sample.gc_phase;
    bool is_before_marking_ends = phase == GC_PHASE_PAUSE || phase == GC_PHASE_PROPAGATE;
    block->judged_at = block->heap->collections + (is_before_marking_ends ? 1 : 2);
    DL_APPEND(block->heap->blocks, block);
}

static void close_heap(struct process_heaps *process, struct heap *heap)
{
    HASH_DEL(process->open, heap); /* NOLINT(clang-analyzer-*): it is in the table */
    LL_PREPEND2(process->closed, heap, next_closed);
}

static void drop_closed_heaps(struct process_heaps *process)
{
    while (process->closed) {
        struct heap *heap = process->closed;
        process->closed = heap->next_closed;
        while (heap->blocks)
            remove_block(process, heap->blocks); /* NOLINT(clang-analyzer-unix.Malloc): it moves the head */
        free(heap);
    }
}

enum decode_result heap_event_decode(struct decoder_stream *stream, const void *payload, size_t size)
{
    const struct record_heap *record = payload;
    if (size < sizeof *record || record->event > HEAP_CLOSED)
        return DECODE_DAMAGED;
    if (!stream->decoder->writer)
        return DECODE_DONE;
    struct process_heaps *process = process_of(stream);
    switch ((enum heap_event)record->event) {
    case HEAP_ALLOCATED:
        note_allocation(process, stream, record->subject);
        break;
    case HEAP_FREED:
        add_or_cancel(process, record->subject);
        break;
    case HEAP_OPENED:
        /* A program closes its VM just before it exits, so its blocks still count. If it opens another, they
         * were really freed. */
        drop_closed_heaps(process);
        break;
    case HEAP_COLLECTED:
        heap_of(process, record->subject)->collections++;
        heap_of(process, 0)->collections++;
        break;
    case HEAP_CLOSED:
        close_heap(process, heap_of(process, record->subject));
        break;
    }
    return DECODE_DONE;
}

static void finish_process(struct process_heaps *process, struct capture_writer *writer)
{
    for (struct sampled_block *block = process->blocks; writer && block; block = block->hh.next) {
        block->sample.flags |= CAPTURE_SAMPLE_LIVE;
        if (block->heap && block->heap->collections >= block->judged_at)
            capture_write(writer, &block->sample);
    }
    while (process->blocks)
        remove_block(process, process->blocks); /* NOLINT(clang-analyzer-unix.Malloc): it moves the head */
    while (process->open)
        close_heap(process, process->open);
    drop_closed_heaps(process);
}

void live_blocks_finish(struct decoder *decoder, struct capture_writer *writer)
{
    struct process_heaps *process = decoder->heaps;
    HASH_CLEAR(hh, decoder->heaps);
    while (process) {
        struct process_heaps *next = process->hh.next;
        finish_process(process, writer);
        free(process);
        process = next;
    }
}
