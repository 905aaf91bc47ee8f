#include "inspect/walk/activation.h"

#include "base/hash.h"
#include "inspect/luajit/frame.h"

enum {
    MAX_THREAD_SIZE = 256,
};

const struct vm_build *build_of_interpreter(const struct target *target, vm_address pc)
{
    for (const struct vm_build *build = target->builds; build < target->builds + TARGET_MAX_VM_BUILDS;
         build++) {
        vm_address start = atomic_load_explicit(&build->interpreter_start, memory_order_acquire);
        if (start && pc - start < build->layout->interpreter_size)
            return build;
    }
    return NULL;
}

static vm_address *recent_thread(struct walker *walker, vm_address thread)
{
    return &walker->recent_threads[hash_for_bucket(thread) % WALKER_RECENT_THREADS];
}

bool activation_open(struct walk *walk, const struct vm_build *build, vm_address c_frame,
                     struct activation *out)
{
    const struct vm_layout *layout = build->layout;
    vm_address thread = read_ref(walk->reader, layout, member(c_frame, layout->c_frame.thread));
    if (read_u8(walk->reader, member(thread, layout->object.type)) != OBJECT_THREAD)
        return false;
    /* In a real VM the main thread is just below the global_State. This also checks the layout against
     * the live VM. */
    vm_address global = read_ref(walk->reader, layout, member(thread, layout->thread.global));
    vm_address main_thread = read_ref(walk->reader, layout, member(global, layout->global.main_thread));
    if (global - main_thread - 1 >= MAX_THREAD_SIZE)
        return false;
    *out = (struct activation){build, layout, c_frame, thread, global};
    *recent_thread(walk->walker, thread) = thread;
    return true;
}

static vm_address innermost_c_frame(struct reader *reader, const struct vm_layout *layout, vm_address thread)
{
    return read_u64(reader, member(thread, layout->thread.c_frame)) & ~(vm_address)C_FRAME_FLAGS;
}

bool activation_is_live(struct walk *walk, const struct activation *activation)
{
    const struct vm_layout *layout = activation->layout;
    vm_address innermost = innermost_c_frame(walk->reader, layout, activation->thread);
    if (innermost)
        return innermost <= activation->c_frame;
    /* A coroutine that yields or dies in C unlinks its C frame at once, but keeps its Lua frames. */
    vm_address stack = read_ref(walk->reader, layout, member(activation->thread, layout->thread.stack));
    return walk->at_call && !read_u64(walk->reader, member(activation->c_frame, layout->c_frame.previous)) &&
           read_u64(walk->reader, member(activation->thread, layout->thread.base)) >
               member(stack, function_slot_distance(layout));
}

/* A word on the stack is only a guess, and may point into memory that another thread is unmapping. */
static bool seems_to_be_thread(struct walk *walk, const struct vm_layout *layout, vm_address thread)
{
    uint8_t type = 0;
    return *recent_thread(walk->walker, thread) == thread ||
           (reader_copy_guess(walk->reader, member(thread, layout->object.type), &type, sizeof type) &&
            type == OBJECT_THREAD);
}

static bool is_in_chain(struct walk *walk, const struct activation *activation)
{
    const struct vm_layout *layout = activation->layout;
    vm_address c_frame = innermost_c_frame(walk->reader, layout, activation->thread);
    while (c_frame && c_frame < activation->c_frame) {
        vm_address previous = read_u64(walk->reader, member(c_frame, layout->c_frame.previous));
        c_frame = previous > c_frame + C_FRAME_FLAGS ? previous & ~(vm_address)C_FRAME_FLAGS : 0;
    }
    return c_frame == activation->c_frame;
}

static bool is_c_frame(struct walk *walk, const struct vm_build *build, vm_address c_frame,
                       struct activation *out)
{
    const struct vm_layout *layout = build->layout;
    vm_address thread = read_ref(walk->reader, layout, member(c_frame, layout->c_frame.thread));
    vm_address previous = read_u64(walk->reader, member(c_frame, layout->c_frame.previous));
    vm_address return_address =
        return_address_at(walk->reader, member(c_frame, c_frame_return_offset(layout)));
    if (thread < READER_PAGE_SIZE || thread % 8 || !has_no_tag(thread) || return_address < READER_PAGE_SIZE ||
        (previous && (previous <= c_frame || previous % C_FRAME_ALIGNMENT > C_FRAME_FLAGS)))
        return false;
    return seems_to_be_thread(walk, layout, thread) && activation_open(walk, build, c_frame, out) &&
           is_in_chain(walk, out);
}

bool activation_search(struct walk *walk, struct activation *out)
{
    const struct vm_build *builds = walk->walker->target->builds;
    vm_address first = (walk_sp(walk) + C_FRAME_ALIGNMENT - 1) & -(vm_address)C_FRAME_ALIGNMENT;
    for (vm_address c_frame = first; c_frame - first < C_FRAME_SEARCH_DISTANCE;
         c_frame += C_FRAME_ALIGNMENT) {
        uint8_t byte;
        bool any_build = false;
        if (!reader_copy(walk->reader, c_frame, &byte, sizeof byte))
            return false;
        for (const struct vm_build *build = builds; build < builds + TARGET_MAX_VM_BUILDS; build++) {
            if (!atomic_load_explicit(&build->interpreter_start, memory_order_acquire))
                continue;
            if (is_c_frame(walk, build, c_frame, out))
                return true;
            any_build = true;
        }
        if (!any_build)
            return false;
    }
    return false;
}

bool activation_recall(struct walk *walk, struct activation *out)
{
    const struct vm_build *build = walk->walker->recent_build;
    vm_address global = walk->walker->recent_global;
    if (!build || !atomic_load_explicit(&build->interpreter_start, memory_order_acquire))
        return false;
    const struct vm_layout *layout = build->layout;
    vm_address thread = read_ref(walk->reader, layout, member(global, layout->global.current_thread));
    vm_address c_frame = innermost_c_frame(walk->reader, layout, thread);
    return c_frame - walk_sp(walk) < C_FRAME_SEARCH_DISTANCE && activation_open(walk, build, c_frame, out) &&
           out->thread == thread;
}

static uint32_t open_index(const struct walk *walk, vm_address thread)
{
    uint32_t index = 0;
    while (index < walk->open_count && walk->open[index].thread != thread)
        index++;
    return index;
}

vm_address activation_resumed_base(const struct walk *walk, const struct activation *activation)
{
    uint32_t index = open_index(walk, activation->thread);
    if (index < walk->open_count)
        return walk->open[index].base;
    /* If the table is full, an inner activation of this coroutine may have gone unrecorded. */
    bool is_innermost =
        index < WALK_MAX_OPEN_THREADS ||
        innermost_c_frame(walk->reader, activation->layout, activation->thread) == activation->c_frame;
    return is_innermost ? 0 : BASE_LOST;
}

void activation_close(struct walk *walk, const struct activation *activation, vm_address base)
{
    uint32_t index = open_index(walk, activation->thread);
    bool has_outer =
        read_u64(walk->reader, member(activation->c_frame, activation->layout->c_frame.previous));
    if (has_outer && index < WALK_MAX_OPEN_THREADS) {
        walk->open[index] = (struct open_thread){activation->thread, base ? base : BASE_LOST};
        walk->open_count += index == walk->open_count;
    } else if (!has_outer && index < walk->open_count) {
        walk->open[index] = walk->open[--walk->open_count];
    }
}

void activation_unwind(struct walk *walk, const struct vm_build *build, vm_address c_frame, unsigned flags)
{
    c_frame_leave(walk->reader, build->layout, atomic_load_explicit(&build->map, memory_order_acquire),
                  c_frame, flags, &walk->registers);
    walk->at_call = true;
    walk->callee_entry = 0;
    walk->callee_throws = false;
}
