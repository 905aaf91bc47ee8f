/* Reads where a coroutine waits, while its process runs on. Its Lua stack is copied twice, and walked only if
 * the two copies agree. It waits if it has yielded, or if it is a fiber that is suspended inside a C call. */
#pragma once

#include "cli/coroutines/busy_stacks.h"
#include "inspect/walk/stack.h"

/* Distinguishes one wait of a coroutine from the next, as far as its stack allows. All zero means no wait. */
struct wait_mark {
    uint64_t all_slots;
    uint64_t own_slots;   /* without those that other coroutines can change, through upvalues */
    uint64_t spare_slots; /* of what the last run left above the top; 0 once the collector has cleared that */
};

struct thread_copy {
    vm_address thread, stack, base, c_frame, open_upvalues;
    size_t live_count;
    ARRAY(uint64_t) slots;
};

/* A fiber, and the coroutines that it has resumed, outermost first. */
struct wait_copy {
    struct thread_copy threads[STACK_MAX_THREADS];
    uint32_t count;
    bool has_zones;
    struct wait_mark mark;
};

struct wait_reader {
    struct reader *memory;
    const struct target *target;
    struct busy_stacks *busy;
    struct found_vm vm;
    struct wait_copy copy, second_copy;
    /* After wait_reader_walk: the stack; where each frame's stack slots start; and a reader of those
     * and the heap. */
    struct stack stack;
    vm_address bases[STACK_MAX_FRAMES];
    struct reader copy_reader;
};

enum wait_state {
    WAIT_NONE, /* it is running, dead or not yet started */
    WAIT_SAME,
    WAIT_NEW
};

/* `waits` is zeroed, and must not move afterwards. */
void wait_reader_init(struct wait_reader *waits, struct reader *memory, const struct target *target,
                      struct busy_stacks *busy);
void wait_reader_deinit(struct wait_reader *waits);

/* Compares the coroutine with `mark`, and brings that up to date. */
enum wait_state wait_reader_look(struct wait_reader *waits, struct found_vm vm, vm_address thread,
                                 struct wait_mark *mark);

/* Walks what the last look has found waiting. The stack ends in MARKER_COROUTINE. */
void wait_reader_walk(struct wait_reader *waits);

/* The same for stacks that run the same code. Each request may have closures of its own. */
uint64_t key_of_waiting_stack(struct reader *reader, const struct stack *stack);
