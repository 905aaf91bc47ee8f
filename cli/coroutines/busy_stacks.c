#include "cli/coroutines/busy_stacks.h"

#include "base/clock.h"
#include "symbolize/process/procfs.h"

enum {
    /* How far below a C frame its callees are assumed to reach. A fiber's stack is larger. */
    CALLEES_REACH = 48 * 1024,
    /* The kernel maps nothing this close below the main stack. */
    MAIN_STACK_ROOM = 120 * 1024 * 1024,
    MOST_THREADS = 64
};

static void drop_threads(struct busy_stacks *stacks)
{
    while (stacks->threads.count)
        thread_status_deinit(&stacks->threads.items[--stacks->threads.count]);
}

static void find_main_stack(struct busy_stacks *stacks)
{
    struct mapping_reader reader;
    stacks->main_stack = (struct address_range){1, 1};
    mapping_reader_init(&reader, stacks->pid);
    for (struct mapping mapping; mapping_reader_next(&reader, &mapping);)
        if (strcmp(mapping.name, "[stack]") == 0)
            stacks->main_stack = (struct address_range){mapping.end - MAIN_STACK_ROOM, mapping.end};
    mapping_reader_deinit(&reader);
}

static void look_at_threads(struct busy_stacks *stacks)
{
    if (monotonic_now() >= stacks->next_listing) {
        stacks->next_listing = monotonic_now() + SECOND / 4;
        drop_threads(stacks);
        pid_list tids = process_threads(stacks->pid);
        for (size_t i = 0; i < tids.count && i <= MOST_THREADS; i++)
            thread_status_init(ARRAY_PUSH(stacks->threads), stacks->pid, tids.items[i]);
        free(tids.items);
    }
    stacks->pointers.count = 0;
    stacks->has_runner = stacks->threads.count > MOST_THREADS;
    for (size_t i = 0; i < stacks->threads.count; i++) {
        struct thread_position position;
        enum thread_activity activity = thread_status_position(&stacks->threads.items[i], &position);
        if (activity == THREAD_BLOCKED)
            *ARRAY_PUSH(stacks->pointers) = position.sp;
        else
            stacks->has_runner |= activity != THREAD_GONE;
    }
    stacks->is_current = true;
}

bool busy_stacks_hold(struct busy_stacks *stacks, vm_address c_frame, vm_address current_c_frame)
{
    if (stacks->pid && !stacks->main_stack.end)
        find_main_stack(stacks);
    if (c_frame >= stacks->main_stack.start && c_frame < stacks->main_stack.end)
        return true;
    /* A VM does not note that its host has switched away from a fiber, so the last to run may be waiting. */
    bool may_be_running = c_frame - current_c_frame < CALLEES_REACH;
    if (stacks->pid && (!stacks->is_current || may_be_running))
        look_at_threads(stacks);
    for (size_t i = 0; i < stacks->pointers.count; i++)
        if (c_frame - stacks->pointers.items[i] < CALLEES_REACH)
            return true;
    return may_be_running && stacks->has_runner;
}

void busy_stacks_deinit(struct busy_stacks *stacks)
{
    drop_threads(stacks);
    free(stacks->threads.items);
    free(stacks->pointers.items);
}
