#include "agent/instruments/zone_push.h"

#include <errno.h>
#include <stdlib.h>

#include "agent/instruments/emit.h"
#include "agent/sampler/own_zones.h"
#include "inspect/encode/zone_list.h"

enum {
    FIRST_CAPACITY = 256
};
_Static_assert(FIRST_CAPACITY >= sizeof(struct open_zone) + ZONE_MAX_NAME, "one doubling must make room");

_Thread_local uint64_t zone_pushes;

bool zone_stack_grow(struct zone_stack *stack)
{
    int saved_errno = errno;
    uint32_t capacity = stack->capacity ? 2 * stack->capacity : FIRST_CAPACITY;
    uint8_t *old = stack->zones;
    uint8_t *new = malloc(capacity);
    if (new) {
        if (old)
            memcpy(new, old, stack->size);
        atomic_signal_fence(memory_order_seq_cst);
        stack->zones = new;
        stack->capacity = capacity;
        atomic_signal_fence(memory_order_seq_cst);
        free(old);
    }
    errno = saved_errno;
    return new != NULL;
}

void zone_stack_deinit(struct zone_stack *stack)
{
    uint8_t *zones = stack->zones;
    stack->size = 0;
    atomic_signal_fence(memory_order_seq_cst);
    *stack = (struct zone_stack){0};
    free(zones);
}

uint64_t zone_start_time(void)
{
    static _Atomic uint64_t latest;
    uint64_t now = monotonic_now();
    uint64_t seen = latest;
    uint64_t start;
    do
        start = now > seen ? now : seen + 1;
    while (!atomic_compare_exchange_weak(&latest, &seen, start));
    return start;
}

/* The enclosing zones depend on who resumed this coroutine, or on which Lua code called the C API. Only a
 * stack walk can tell. */
static void find_surroundings(struct agent_thread *thread, const struct registers *registers,
                              const struct zone_table *table)
{
    bool is_main = table && member(table->recent->thread, table->build->layout->thread.size) == table->global;
    bool is_alone = !table && !coroutine_zones_exist && !thread->work->writer.jit_zone.node;
    if (!is_main && !is_alone) {
        walker_walk(&thread->work->walker, registers,
                    thread->settings.stacks == STACKS_MIXED ? STACKS_LUA : thread->settings.stacks,
                    &thread->work->stack);
        return;
    }
    struct stack *stack = &thread->work->stack;
    memset(stack, 0, offsetof(struct stack, frames));
    reader_forget(&thread->work->walker.reader);
    if (is_main) {
        stack->build = table->build;
        stack->global = table->global;
        stack->threads[stack->thread_count++] = table->recent->thread;
    }
}

struct ending {
    const struct zone_table *table;
    uint64_t start, end;
};

static void write_ending(struct agent_thread *thread, const struct registers *registers, void *argument)
{
    const struct ending *ending = argument;
    find_surroundings(thread, registers, ending->table);
    struct zone_list list;
    zone_list_gather(&thread->work->writer, &thread->work->stack, own_zone_roots(), &list);
    while (list.count && list.zones[list.count - 1].start != ending->start)
        list.count--;
    if (list.count && !zone_list_write(&list, &thread->work->writer, RECORD_ZONE_END, ending->end))
        note_problem(PROBLEM_EVENTS_LOST);
}

void zone_report_end(const struct zone_table *table, uint64_t start)
{
    uint64_t end = monotonic_now();
    int saved_errno = errno;
    struct agent_thread *thread = instrument_is_wanted(INSTRUMENT_ZONE_TIMES) ? agent_thread_enter() : NULL;
    if (thread) {
        read_from_here(thread, write_ending, &(struct ending){table, start, end});
        agent_thread_leave(thread);
    }
    errno = saved_errno;
}
