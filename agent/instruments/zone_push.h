/* Opens and closes zones. The signal handler may read a zone stack between any two instructions here. */
#pragma once

#include <string.h>

#include "agent/sampler/instrument_state.h"
#include "contract/zones.h"

extern _Thread_local uint64_t zone_pushes;

bool zone_stack_grow(struct zone_stack *stack);
void zone_stack_deinit(struct zone_stack *stack);

/* The current time, adjusted to be unique in the process. */
uint64_t zone_start_time(void);
/* Tells the recorder that this zone, which is still open, ends now. `table` is NULL for a thread's own. */
void zone_report_end(const struct zone_table *table, uint64_t start);

static inline uint32_t zone_stack_depth(const struct zone_stack *stack)
{
    return stack->depth + stack->left_out;
}

static inline void zone_stack_push(struct zone_stack *stack, const char *name, size_t length)
{
    uint32_t name_size = length < ZONE_MAX_NAME ? (uint32_t)length : ZONE_MAX_NAME;
    uint32_t size = open_zone_size(name_size);
    if (stack->left_out || stack->depth == ZONE_MAX_DEPTH ||
        (stack->capacity - stack->size < size && !zone_stack_grow(stack))) {
        stack->left_out++;
        return;
    }
    struct open_zone *zone = (void *)(stack->zones + stack->size);
    zone->start = instrument_is_wanted(INSTRUMENT_ZONE_TIMES) ? zone_start_time() : 0;
    zone->order = ++zone_pushes;
    zone->previous_size = stack->size - stack->innermost;
    zone->name_size = name_size;
    /* Hide the size's bound from the compiler, or it emits a string instruction, which is slow to start. */
    __asm__("" : "+r"(name_size));
    memcpy(zone->name, name, name_size);
    stack->innermost = stack->size;
    stack->depth++;
    atomic_signal_fence(memory_order_release);
    stack->size += size;
}

/* Does nothing if no zone is open. */
static inline void zone_stack_pop(struct zone_stack *stack, const struct zone_table *table)
{
    if (stack->left_out) {
        stack->left_out--;
    } else if (stack->depth) {
        const struct open_zone *zone = (const void *)(stack->zones + stack->innermost);
        if (zone->start)
            zone_report_end(table, zone->start);
        stack->size = stack->innermost;
        stack->innermost -= zone->previous_size;
        stack->depth--;
        atomic_signal_fence(memory_order_release);
    }
}
