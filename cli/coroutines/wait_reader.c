#include "cli/coroutines/wait_reader.h"

#include "base/hash.h"
#include "cli/support/key_table.h"
#include "contract/zones.h"
#include "symbolize/vm/thread_frames.h"

enum {
    MAX_THREAD_SIZE = 256,
    SPARE_SLOTS = 16,
    TRIES = 3,
    MAX_C_FRAMES = 200,
    MAX_OPEN_UPVALUES = 1024,
    C_FRAME_RESUMED = 1, /* in a pointer to a C frame */
    COPY_SPACING = 2 * MAX_LUA_STACK_SIZE
};

/* Links between frames are relative, so the copies are walked at addresses that no process has. */
#define FIRST_COPY UINT64_C(0xffff900000000000)

static const struct vm_layout *layout_of(const struct wait_reader *waits)
{
    return waits->vm.build->layout;
}

static bool copy_thread(struct wait_reader *waits, vm_address thread, struct thread_copy *out,
                        bool *has_zones)
{
    const struct vm_layout *layout = layout_of(waits);
    uint8_t header[MAX_THREAD_SIZE];
    size_t size = (size_t)layout->thread.c_frame + sizeof(vm_address);
    if (size > sizeof header || !reader_copy_guess(waits->memory, thread, header, size) ||
        header[layout->object.type] != OBJECT_THREAD ||
        load_ref(layout, header + layout->thread.global) != waits->vm.global)
        return false;
    out->thread = thread;
    out->stack = load_ref(layout, header + layout->thread.stack);
    out->base = load_unsigned(header + layout->thread.base, sizeof out->base);
    out->c_frame = load_unsigned(header + layout->thread.c_frame, sizeof out->c_frame);
    out->open_upvalues = load_ref(layout, header + open_upvalues_offset(layout));
    vm_address top = load_unsigned(header + layout->thread.top, sizeof top);
    vm_address limit = load_ref(layout, header + layout->thread.max_stack);
    if (header[layout->thread.status] != (out->c_frame ? THREAD_OK : THREAD_YIELDED) ||
        out->base <= out->stack || top < out->base || top - out->stack > MAX_LUA_STACK_SIZE)
        return false;
    *has_zones |= header[layout->object.type + 1] == ZONE_MARK;
    out->live_count = (top - out->stack) / VALUE_SIZE;
    size_t spare = limit > top ? (limit - top) / VALUE_SIZE : 0;
    out->slots.count = out->live_count + (spare < SPARE_SLOTS ? spare : SPARE_SLOTS);
    /* The walk reads whole pages. */
    out->slots.items = grow_array(out->slots.items, &out->slots.capacity,
                                  out->slots.count + READER_PAGE_SIZE / VALUE_SIZE, VALUE_SIZE);
    return out->base - out->stack >= 2 * (vm_address)function_slot_distance(layout) &&
           reader_copy_guess(waits->memory, out->stack, out->slots.items, out->slots.count * VALUE_SIZE);
}

static vm_address top_function(const struct vm_layout *layout, const struct thread_copy *copy)
{
    return value_address(
        layout,
        copy->slots
            .items[(copy->base - copy->stack - (vm_address)function_slot_distance(layout)) / VALUE_SIZE]);
}

/* coroutine.resume has it as its argument, and what coroutine.wrap returns as its upvalue. */
static vm_address resumed_by(struct wait_reader *waits, const struct thread_copy *copy)
{
    const struct vm_layout *layout = layout_of(waits);
    vm_address function = top_function(layout, copy), thread = 0;
    size_t argument = (copy->base - copy->stack) / VALUE_SIZE;
    if (!copy->c_frame || function_id(waits->memory, layout, function) <= FUNCTION_C)
        return 0;
    if (function_upvalue_count(waits->memory, layout, function))
        reader_copy_guess(waits->memory, member(function, layout->function.c_upvalues), &thread,
                          sizeof thread);
    else if (argument < copy->live_count)
        thread = copy->slots.items[argument];
    return value_as(layout, thread, OBJECT_THREAD);
}

static uint64_t hash_live_slots(const struct wait_copy *copy)
{
    uint64_t hash = 0;
    for (const struct thread_copy *thread = copy->threads; thread < copy->threads + copy->count; thread++)
        hash = key_of_bytes(thread->slots.items, thread->live_count * VALUE_SIZE,
                            hash + thread->base - thread->stack);
    return hash | 1;
}

static uint64_t hash_spare_slots(const struct vm_layout *layout, const struct thread_copy *copy)
{
    uint64_t hash = 0;
    for (size_t i = copy->live_count; i < copy->slots.count; i++)
        if (type_of_value(layout, copy->slots.items[i]) != OBJECT_NIL)
            hash = (hash ^ hash >> 29 ^ copy->slots.items[i]) * GOLDEN_MULTIPLIER + i;
    return hash;
}

static bool take_copy(struct wait_reader *waits, vm_address thread, struct wait_copy *out)
{
    out->has_zones = false;
    for (out->count = 0; thread; thread = resumed_by(waits, &out->threads[out->count++]))
        if (out->count == STACK_MAX_THREADS ||
            !copy_thread(waits, thread, &out->threads[out->count], &out->has_zones) ||
            (out->count && !out->threads[out->count].c_frame))
            return false;
    out->mark =
        (struct wait_mark){.all_slots = hash_live_slots(out),
                           .spare_slots = hash_spare_slots(layout_of(waits), &out->threads[out->count - 1])};
    return true;
}

/* Hashes the stack slots, with those of open upvalues zeroed. */
static uint64_t hash_own_slots(struct wait_reader *waits, const struct wait_copy *copy)
{
    const struct vm_layout *layout = layout_of(waits);
    uint64_t hash = 0;
    for (const struct thread_copy *thread = copy->threads; thread < copy->threads + copy->count; thread++) {
        if (!thread->open_upvalues) {
            hash = key_of_bytes(thread->slots.items, thread->live_count * VALUE_SIZE,
                                hash + thread->base - thread->stack);
            continue;
        }
        uint64_t *slots = copy_bytes(thread->slots.items, thread->live_count * VALUE_SIZE);
        uint8_t upvalue[MAX_THREAD_SIZE];
        size_t size = (size_t)layout->upvalue.value + (size_t)reference_size(layout);
        vm_address next = thread->open_upvalues;
        for (int i = 0; next && i < MAX_OPEN_UPVALUES && size <= sizeof upvalue &&
                        reader_copy_guess(waits->memory, next, upvalue, size);
             i++) {
            size_t slot = (load_ref(layout, upvalue + layout->upvalue.value) - thread->stack) / VALUE_SIZE;
            if (slot >= thread->live_count)
                break;
            slots[slot] = 0;
            next = load_ref(layout, upvalue);
        }
        hash = key_of_bytes(slots, thread->live_count * VALUE_SIZE, hash + thread->base - thread->stack);
        free(slots);
    }
    return hash | 1;
}

static uint64_t read_now(struct wait_reader *waits, vm_address address, int32_t size)
{
    uint64_t value = 0;
    return reader_copy_guess(waits->memory, address, &value, (size_t)size) ? value : 0;
}

/* A coroutine that has been resumed belongs to its resumer's stack. */
static bool was_resumed(struct wait_reader *waits, vm_address c_frame)
{
    for (int i = 0; i < MAX_C_FRAMES; i++) {
        vm_address previous =
            read_now(waits, member(c_frame & ~(vm_address)C_FRAME_FLAGS, layout_of(waits)->c_frame.previous),
                     sizeof previous);
        if (!previous)
            break;
        c_frame = previous;
    }
    return c_frame & C_FRAME_RESUMED;
}

static bool is_waiting_fiber(struct wait_reader *waits)
{
    const struct vm_layout *layout = layout_of(waits);
    const struct thread_copy *innermost = &waits->copy.threads[waits->copy.count - 1];
    vm_address function = top_function(layout, innermost);
    if (object_type_of(waits->memory, layout, function) != OBJECT_FUNCTION ||
        function_id(waits->memory, layout, function) == FUNCTION_LUA ||
        was_resumed(waits, waits->copy.threads[0].c_frame))
        return false;
    vm_address current =
        read_now(waits, member(waits->vm.global, layout->global.current_thread), reference_size(layout));
    vm_address current_c_frame =
        read_now(waits, member(current, layout->thread.c_frame), sizeof current_c_frame);
    return !busy_stacks_hold(waits->busy, innermost->c_frame & ~(vm_address)C_FRAME_FLAGS,
                             current_c_frame & ~(vm_address)C_FRAME_FLAGS);
}

static bool is_unchanged(struct wait_reader *waits, struct wait_copy *copy, const struct wait_mark *mark)
{
    copy->mark.own_slots =
        copy->mark.all_slots == mark->all_slots ? mark->own_slots : hash_own_slots(waits, copy);
    return copy->mark.own_slots == mark->own_slots &&
           (copy->mark.spare_slots == mark->spare_slots || !copy->mark.spare_slots);
}

enum wait_state wait_reader_look(struct wait_reader *waits, struct found_vm vm, vm_address thread,
                                 struct wait_mark *mark)
{
    waits->vm = vm;
    for (int try = 0; try < TRIES && take_copy(waits, thread, &waits->copy); try++) {
        if (is_unchanged(waits, &waits->copy, mark)) {
            *mark = waits->copy.mark;
            return WAIT_SAME;
        }
        if (waits->copy.threads[0].c_frame && !is_waiting_fiber(waits))
            break;
        if (take_copy(waits, thread, &waits->second_copy) &&
            is_unchanged(waits, &waits->second_copy, &waits->copy.mark)) {
            *mark = waits->copy.mark;
            return WAIT_NEW;
        }
    }
    *mark = (struct wait_mark){0};
    return WAIT_NONE;
}

/* Both readers cache a page at the same index, so this one never keeps a page that `memory` has dropped. */
static const uint8_t *map_copy_page(struct reader *reader, vm_address page)
{
    struct wait_reader *waits = reader->context;
    if (page < FIRST_COPY)
        return reader_try_page(waits->memory, page) ? reader_bytes(waits->memory, page) : NULL;
    uint64_t index = (page - FIRST_COPY) / COPY_SPACING, offset = (page - FIRST_COPY) % COPY_SPACING;
    return index < waits->copy.count && offset <= waits->copy.threads[index].live_count * VALUE_SIZE
               ? (const uint8_t *)waits->copy.threads[index].slots.items + offset
               : NULL;
}

static void add_frame(struct wait_reader *waits, struct frame frame, vm_address base)
{
    struct stack *stack = &waits->stack;
    waits->bases[stack->count] = base;
    stack->frame_builds[stack->count] = (uint8_t)(waits->vm.build - waits->target->builds);
    stack->frames[stack->count++] = frame;
}

static bool walk_thread(struct wait_reader *waits, uint32_t index)
{
    const struct thread_copy *copy = &waits->copy.threads[index];
    vm_address slots = FIRST_COPY + (vm_address)index * COPY_SPACING;
    struct thread_frames frames = thread_frames_from(&waits->copy_reader, layout_of(waits), copy->thread,
                                                     slots, slots + copy->base - copy->stack);
    waits->stack.threads[waits->stack.thread_count++] = copy->thread;
    for (struct frame frame; thread_frames_next(&frames, &frame);) {
        if (waits->stack.count < STACK_MAX_FRAMES - 2)
            add_frame(waits, frame, frames.position.base);
        else
            waits->stack.dropped++;
    }
    return !frames.is_broken;
}

static bool try_walk(struct wait_reader *waits)
{
    struct stack *stack = &waits->stack;
    memset(stack, 0, offsetof(struct stack, frames));
    stack->build = waits->vm.build;
    stack->global = waits->vm.global;
    stack->thread = waits->copy.threads[waits->copy.count - 1].thread;
    reader_forget(&waits->copy_reader);
    bool is_whole = true;
    for (uint32_t index = waits->copy.count; is_whole && index--;)
        is_whole = walk_thread(waits, index);
    return is_whole;
}

void wait_reader_walk(struct wait_reader *waits)
{
    /* A closure may be newer than the reader's copy of its page. */
    bool is_whole = try_walk(waits) || (reader_forget(waits->memory), try_walk(waits));
    struct stack *stack = &waits->stack;
    if (!is_whole)
        add_frame(waits, (struct frame){.kind = FRAME_UNKNOWN, .position = UNKNOWN_LUA_FRAME}, 0);
    else if (stack->dropped)
        add_frame(waits, (struct frame){.kind = FRAME_MARKER, .position = MARKER_TRUNCATED}, 0);
    add_frame(waits, (struct frame){.kind = FRAME_MARKER, .position = MARKER_COROUTINE}, 0);
    stack->state = stack->frames[0].kind == FRAME_BUILTIN ? VM_STATE_BUILTIN : VM_STATE_C;
}

void wait_reader_init(struct wait_reader *waits, struct reader *memory, const struct target *target,
                      struct busy_stacks *busy)
{
    waits->memory = memory;
    waits->target = target;
    waits->busy = busy;
    waits->copy_reader = (struct reader){.map_page = map_copy_page, .context = waits, .round = 1};
}

void wait_reader_deinit(struct wait_reader *waits)
{
    for (size_t i = 0; i < STACK_MAX_THREADS; i++) {
        free(waits->copy.threads[i].slots.items);
        free(waits->second_copy.threads[i].slots.items);
    }
}

uint64_t key_of_waiting_stack(struct reader *reader, const struct stack *stack)
{
    uint64_t key = stack->global;
    for (const struct frame *frame = stack->frames; frame < stack->frames + stack->count; frame++) {
        vm_address code = frame->kind == FRAME_LUA
                              ? function_prototype(reader, stack->build->layout, frame->address)
                          : frame->kind == FRAME_C_FUNCTION ? frame->address
                                                            : 0;
        key = KEY_OF_NUMBERS(key, code, key_of_pair(frame->kind, frame->position));
    }
    return key;
}
