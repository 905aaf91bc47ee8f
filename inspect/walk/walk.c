#include "inspect/walk/walk.h"

#include <elf.h>

#include "inspect/walk/ownership.h"

enum {
    FIRST_ROOT_FRAME = STACK_MAX_FRAMES - STACK_KEPT_ROOT_FRAMES
};

/* Once the stack is full, its last frames form a ring that keeps the outermost ones. */
static void push(struct stack *stack, struct frame frame, uint8_t build)
{
    uint32_t index = stack->count;
    if (index < STACK_MAX_FRAMES)
        stack->count++;
    else
        index = FIRST_ROOT_FRAME + stack->dropped++ % STACK_KEPT_ROOT_FRAMES;
    stack->frames[index] = frame;
    stack->frame_builds[index] = build;
}

static void reverse(struct stack *stack, uint32_t first, uint32_t end)
{
    for (; first + 1 < end; first++, end--) {
        struct frame frame = stack->frames[first];
        uint8_t build = stack->frame_builds[first];
        stack->frames[first] = stack->frames[end - 1];
        stack->frame_builds[first] = stack->frame_builds[end - 1];
        stack->frames[end - 1] = frame;
        stack->frame_builds[end - 1] = build;
    }
}

void walk_end(struct walk *walk)
{
    struct stack *stack = walk->stack;
    if (!stack->dropped)
        return;
    uint32_t oldest = FIRST_ROOT_FRAME + stack->dropped % STACK_KEPT_ROOT_FRAMES;
    reverse(stack, FIRST_ROOT_FRAME, oldest);
    reverse(stack, oldest, STACK_MAX_FRAMES);
    reverse(stack, FIRST_ROOT_FRAME, STACK_MAX_FRAMES);
    stack->frames[FIRST_ROOT_FRAME] = (struct frame){.kind = FRAME_MARKER, .position = MARKER_TRUNCATED};
    stack->dropped++;
}

/* A fiber's first return address is the start of a function, so no call can have pushed it. */
bool is_start_of_fiber(struct walk *walk, vm_address return_address)
{
    struct walker *walker = walk->walker;
    const struct unwind_rule *rule =
        unwind_cache_find(&walker->unwind_cache, walker->target, walk->reader, return_address);
    return rule && rule->kind >= UNWIND_TO_CALLER && rule->function_offset == 0;
}

/* The loader's entry point has no unwind entry. Its calls are made with the stack as the kernel left it:
 * the number of arguments, their addresses, and 0. */
bool is_start_of_process(struct walk *walk, vm_address pc)
{
    enum {
        ENTRY_CODE_SIZE = 128,
        MOST_ARGUMENTS = 1 << 20
    };
    const struct target *target = walk->walker->target;
    struct loaded_module module;
    uint64_t entry = 0, count = 0, end = 1;
    vm_address sp = walk_sp(walk);
    return target->find_module(target, pc, &module) &&
           reader_copy(walk->reader, module.start + offsetof(Elf64_Ehdr, e_entry), &entry, sizeof entry) &&
           entry && pc - (module.bias + entry) < ENTRY_CODE_SIZE &&
           reader_copy(walk->reader, sp, &count, sizeof count) && count < MOST_ARGUMENTS &&
           reader_copy_guess(walk->reader, sp + (count + 1) * sizeof end, &end, sizeof end) && !end;
}

void walk_add_native(struct walk *walk, struct frame frame)
{
    /* Leaf mode keeps the native leaf frame in case no Lua frame is found. */
    if (walk->mode == STACKS_MIXED || (walk->mode == STACKS_LEAF && !walk->native_count))
        push(walk->stack, frame, 0);
    walk->native_count++;
}

void walk_add_work(struct walk *walk, struct frame frame)
{
    if (walk->mode == STACKS_MIXED || walk->mode == STACKS_LUA)
        push(walk->stack, frame, 0);
}

enum vm_state declared_state(struct reader *reader, const struct activation *activation)
{
    const struct vm_layout *layout = activation->layout;
    uint32_t index = ~read_u32(reader, member(activation->global, layout->global.vm_state));
    if (index >= VM_MAX_STATES)
        return VM_STATE_TRACE;
    return layout->states[index] < VM_STATE_COUNT ? layout->states[index] : VM_STATE_INTERPRETER;
}

/* A handler of LuaJIT's events leaves the VM's state as the interpreter's, while the compiler goes on. */
static bool is_recording_after_event(const struct walk *walk, const struct activation *activation)
{
    enum {
        JIT_IS_ACTIVE = 0x10
    };
    const struct vm_layout *layout = activation->layout;
    return walk->in_protected_call && layout->features & VM_FEATURE_TRACES &&
           read_u32(walk->reader, member(activation->global, layout->global.jit + layout->jit.state)) &
               JIT_IS_ACTIVE;
}

static enum vm_state state_under(const struct walk *walk, const struct activation *activation,
                                 struct frame top)
{
    if (top.kind == FRAME_TRACE_EXIT)
        return VM_STATE_EXIT;
    enum vm_state declared = declared_state(walk->reader, activation);
    bool in_c_code = !walk->stack->in_vm_code;
    if (in_c_code && (declared == VM_STATE_INTERPRETER || declared == VM_STATE_C) &&
        is_recording_after_event(walk, activation))
        return VM_STATE_RECORD;
    if (in_c_code && declared >= VM_STATE_GC && declared <= VM_STATE_ASSEMBLE) {
        if (vm_work_is_own(walk, activation, top, declared))
            return declared;
        declared = VM_STATE_C;
    }
    switch (top.kind) {
    case FRAME_TRACE:
        return VM_STATE_TRACE;
    case FRAME_BUILTIN:
        return walk->outside_vm ? VM_STATE_C : VM_STATE_BUILTIN;
    case FRAME_C_FUNCTION:
        return VM_STATE_C;
    case FRAME_LUA:
        return VM_STATE_INTERPRETER;
    default:
        return declared;
    }
}

enum gc_phase gc_phase_of(struct reader *reader, const struct vm_layout *layout, vm_address global)
{
    if (!(layout->features & VM_FEATURE_GC_PHASES))
        return GC_PHASE_UNKNOWN;
    unsigned phase = read_u8(reader, member(global, layout->global.gc_state)) + 1U;
    return phase < GC_PHASE_COUNT ? phase : GC_PHASE_UNKNOWN;
}

static void classify(struct walk *walk, const struct activation *activation, struct frame top)
{
    struct stack *stack = walk->stack;
    walk->classified = true;
    stack->build = activation->build;
    stack->global = activation->global;
    stack->thread = activation->thread;
    stack->state = state_under(walk, activation, top);
    stack->in_trace = top.kind == FRAME_TRACE;
    walk->walker->recent_build = activation->build;
    walk->walker->recent_global = activation->global;
    if (walk->mode == STACKS_LEAF)
        stack->count = 0;

    struct frame marker = {.kind = FRAME_MARKER, .position = MARKER_JIT_COMPILER};
    if (stack->state == VM_STATE_GC) {
        marker.position = MARKER_GC;
        stack->gc_phase = gc_phase_of(walk->reader, activation->layout, activation->global);
    } else if (stack->state == VM_STATE_EXIT) {
        marker.position = MARKER_TRACE_EXIT;
    }
    if (stack->state >= VM_STATE_GC && stack->state <= VM_STATE_ASSEMBLE && walk->mode != STACKS_NONE)
        push(stack, marker, 0);
}

void walk_add_lua(struct walk *walk, const struct activation *activation, struct frame frame)
{
    struct stack *stack = walk->stack;
    if (walk->finished)
        return;
    if (!walk->classified)
        classify(walk, activation, frame);
    if (stack->thread_count < STACK_MAX_THREADS &&
        (!stack->thread_count || stack->threads[stack->thread_count - 1] != activation->thread))
        stack->threads[stack->thread_count++] = activation->thread;
    if (walk->mode != STACKS_NONE)
        push(stack, frame, (uint8_t)(activation->build - walk->walker->target->builds));
    walk->finished = walk->mode == STACKS_LEAF || walk->mode == STACKS_NONE;
}

struct walk_mark walk_mark(const struct walk *walk)
{
    return (struct walk_mark){walk->stack->count, walk->stack->dropped, walk->stack->thread_count,
                              walk->classified};
}

void walk_go_back(struct walk *walk, struct walk_mark mark)
{
    walk->stack->count = mark.count;
    walk->stack->dropped = mark.dropped;
    walk->stack->thread_count = mark.thread_count;
    walk->classified = mark.classified;
    walk->finished = false;
}
