#include "cli/sources/walking/late_walk.h"

#include <errno.h>

#include "base/clock.h"
#include "inspect/encode/zone_list.h"
#include "inspect/luajit/value.h"

#define SHORTEST_CYCLE (MILLISECOND / 20)

enum {
    /* A cycle marks and sweeps the heap, and waits for the program to allocate as much again. */
    MOST_BYTES_A_NANOSECOND = 1,
    LARGEST_LUA_FRAME = 256 * 8,
    LARGEST_C_STACK = 64 << 20,
    MOST_STACK_PAGES = 160,
    SHORTEST_WAIT = 8,
    LONGEST_WAIT = 512,
    /* Failures this far apart lose too few samples to skew a profile. */
    GOOD_RUN = 100
};

void late_walk_deinit(struct late_walk *late)
{
    free(late->early_pages.items);
    free(late->late_pages.items);
}

/* The collector's state begins with the heap's size, a threshold, the current white and the phase. */
static vm_address collector_address(const struct surveyed_thread *vm)
{
    return member(vm->global, vm->layout->global.gc_state - 1 - 2 * reference_size(vm->layout));
}

static struct collector_state collector_from(const struct vm_layout *layout, const uint8_t bytes[18])
{
    size_t size = (size_t)reference_size(layout);
    return (struct collector_state){load_ref(layout, bytes), bytes[2 * size], bytes[2 * size + 1]};
}

static void want_range(page_list *pages, vm_address start, vm_address end)
{
    for (vm_address page = start & -(vm_address)READER_PAGE_SIZE; page < end; page += READER_PAGE_SIZE)
        *ARRAY_PUSH(*pages) = page;
}

static void want_field(page_list *pages, vm_address object, int32_t offset)
{
    if (offset != LAYOUT_ABSENT)
        want_range(pages, member(object, offset), member(object, offset) + sizeof(uint64_t));
}

/* The running frame's base is in the thread, the VM or a register,
 * so the highest of them bounds the stack. */
static bool want_lua_stack(struct late_walk *late, struct reader *reader,
                           const struct surveyed_thread *activation, const struct registers *registers,
                           page_list *pages)
{
    const struct vm_layout *layout = activation->layout;
    struct address_range stack = {
        read_ref(reader, layout, member(activation->thread, layout->thread.stack)),
        read_ref(reader, layout, member(activation->thread, layout->thread.max_stack))};
    vm_address marks[REGISTER_COUNT + 3] = {
        read_u64(reader, member(activation->thread, layout->thread.base)),
        read_u64(reader, member(activation->thread, layout->thread.top)),
        layout->has_jit ? read_ref(reader, layout, member(activation->global, layout->global.jit_base)) : 0};
    memcpy(marks + 3, registers->value, sizeof registers->value);
    vm_address top = stack.start;
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        top = marks[i] > top && marks[i] <= stack.end ? marks[i] : top;
    top = top + LARGEST_LUA_FRAME < stack.end ? top + LARGEST_LUA_FRAME : stack.end;
    if (top - stack.start > (vm_address)MOST_STACK_PAGES * READER_PAGE_SIZE)
        return false;
    want_range(pages, stack.start, top);
    want_range(pages, activation->thread, member(activation->thread, layout->thread.size));
    late->stacks[late->stack_count++] = stack;
    return true;
}

static vm_address trace_code_address(const struct late_walk *late)
{
    return late->survey.trace_pc & -(vm_address)sizeof late->trace_code;
}

static bool copy_vm(struct late_walk *late, struct process_walker *walker, const struct registers *registers)
{
    struct reader *reader = &walker->encoder->walker.reader;
    const struct surveyed_thread *vm = late->survey.activations;
    const struct vm_layout *layout = vm->layout;
    page_list *pages = &late->early_pages;
    if (layout->global.gc_state == LAYOUT_ABSENT || layout->thread.stack == LAYOUT_ABSENT ||
        layout->thread.max_stack == LAYOUT_ABSENT || layout->thread.top == LAYOUT_ABSENT)
        return false;
    pages->count = 0;
    for (const struct surveyed_thread *activation = vm; activation < vm + late->survey.count; activation++)
        if (activation->global != vm->global || !want_lua_stack(late, reader, activation, registers, pages))
            return false;
    want_field(pages, vm->global, layout->global.vm_state);
    want_field(pages, vm->global, layout->global.current_thread);
    want_field(pages, vm->global, layout->global.hook_mask);
    process_memory_prefetch(&walker->process.memory, pages->items, pages->count);
    for (size_t i = 0; i < pages->count; i++)
        reader_try_page(reader, pages->items[i]);
    uint8_t bytes[18];
    bool is_read = reader_copy(reader, collector_address(vm), bytes, sizeof bytes);
    late->collector = collector_from(layout, bytes);
    return is_read && (!late->survey.trace_pc || reader_copy(reader, trace_code_address(late),
                                                             late->trace_code, sizeof late->trace_code));
}

static void copy_zones(const struct late_walk *late, struct stack_encoder *encoder, struct zone_roots roots)
{
    struct stack *stack = &encoder->stack;
    for (uint32_t i = 0; i < late->survey.count; i++) {
        stack->build = late->survey.activations[i].build;
        stack->global = late->survey.activations[i].global;
        stack->threads[stack->thread_count++] = late->survey.activations[i].thread;
    }
    struct zone_list list;
    zone_list_gather(&encoder->writer, stack, roots, &list);
    for (uint32_t i = 0; i < list.count; i++)
        reader_try_page(&encoder->walker.reader, list.zones[i].name + list.zones[i].name_size);
}

static void take_survey(struct late_walk *late, struct process_walker *walker)
{
    struct stack_encoder *encoder = walker->encoder;
    process_walker_begin(walker, &late->early_pages);
    late->survey = (struct walk_survey){0};
    encoder->walker.survey = &late->survey;
    walker_walk(&encoder->walker, &late->registers, STACKS_MIXED, &encoder->stack);
    encoder->walker.survey = NULL;
}

void late_walk_rehearse(struct late_walk *late, struct process_walker *walker)
{
    if (late->registers.known)
        take_survey(late, walker);
}

bool late_walk_prepare(struct late_walk *late, struct process_walker *walker,
                       const struct registers *registers, struct zone_roots zones)
{
    if (late->wait) {
        late->wait--;
        return false;
    }
    struct stack_encoder *encoder = walker->encoder;
    late->registers = *registers;
    take_survey(late, walker);

    /* A survey gives Lua frames only where it is not enough, as in a trace's exit. */
    vm_address sp = registers->value[REGISTER_SP];
    late->stacks[0] = (struct address_range){sp, late->survey.last_sp + READER_PAGE_SIZE};
    late->stack_count = 1;
    if (encoder->stack.global || late->survey.is_full || late->survey.last_sp - sp > LARGEST_C_STACK ||
        walker->process.memory.error == EPERM || (late->survey.count && !copy_vm(late, walker, registers)))
        return false;
    copy_zones(late, encoder, zones);
    late->early_pages.count = 0;
    process_memory_used_pages(&walker->process.memory, &late->early_pages);
    late->time = monotonic_now();
    return true;
}

static bool holds(const page_list *pages, vm_address page)
{
    for (size_t i = 0; i < pages->count; i++)
        if (pages->items[i] == page)
            return true;
    return false;
}

/* Also notes the late pages. One at the end of a stack is mostly some other object's. */
static bool has_read_stacks_in_time(struct late_walk *late, const struct process_memory *memory)
{
    page_list *pages = &late->late_pages;
    size_t kept = pages->count = 0;
    process_memory_used_pages(memory, pages);
    bool is_in_time = true;
    for (size_t i = 0; i < pages->count; i++) {
        vm_address page = pages->items[i];
        if (holds(&late->early_pages, page))
            continue;
        pages->items[kept++] = page;
        for (size_t j = 0; j < late->stack_count; j++)
            is_in_time &= page < late->stacks[j].start || page + READER_PAGE_SIZE > late->stacks[j].end;
    }
    pages->count = kept;
    return is_in_time;
}

static bool fits_survey(const struct walk_survey *survey, const struct stack *stack)
{
    for (uint32_t i = 0; i < stack->thread_count; i++) {
        uint32_t at = 0;
        while (at < survey->count && survey->activations[at].thread != stack->threads[i])
            at++;
        if (at == survey->count)
            return false;
    }
    for (uint32_t i = 0; i < stack->count; i++) {
        const struct frame *frame = &stack->frames[i];
        /* A trace that has been flushed looks like code of no module. */
        bool is_stray = frame->position == UNKNOWN_NO_UNWIND_INFO && survey->trace_pc;
        if (frame->kind == FRAME_TRACE_EXIT ||
            (frame->kind == FRAME_UNKNOWN &&
             (is_stray || frame->position == UNKNOWN_LUA_FRAME || frame->position == UNKNOWN_TRACE)))
            return false;
    }
    return true;
}

/* An object on a stack can be freed only after the collector's next atomic step, which flips the current
 * white. Two flips take a whole cycle. */
static bool has_nothing_been_freed(const struct late_walk *late, struct process_memory *memory)
{
    const struct surveyed_thread *vm = late->survey.activations;
    uint8_t bytes[18];
    if (process_memory_read(memory, collector_address(vm), bytes, sizeof bytes) != sizeof bytes)
        return false;
    uint64_t delay = monotonic_now() - late->time;
    struct collector_state now = collector_from(vm->layout, bytes);
    bool is_untouched = now.heap_size == late->collector.heap_size && now.phase == late->collector.phase;
    return now.white == late->collector.white &&
           (is_untouched || delay < SHORTEST_CYCLE + now.heap_size / MOST_BYTES_A_NANOSECOND);
}

/* After a flush, another trace may have taken the address. */
static bool is_trace_in_place(const struct late_walk *late, struct process_memory *memory)
{
    uint8_t code[sizeof late->trace_code];
    return !late->survey.trace_pc ||
           (process_memory_read(memory, trace_code_address(late), code, sizeof code) == sizeof code &&
            memcmp(code, late->trace_code, sizeof code) == 0);
}

static void back_off(struct late_walk *late)
{
    unsigned doubled = late->next_wait < LONGEST_WAIT ? 2 * late->next_wait : LONGEST_WAIT;
    late->wait = late->successes >= GOOD_RUN ? 0 : doubled > SHORTEST_WAIT ? doubled : SHORTEST_WAIT;
    late->next_wait = late->wait;
    late->successes = 0;
}

bool late_walk_finish(struct late_walk *late, struct process_walker *walker,
                      const struct registers *registers, enum stack_mode mode, struct zone_roots zones)
{
    struct process_memory *memory = &walker->process.memory;
    struct stack_encoder *encoder = walker->encoder;
    process_memory_prefetch(memory, late->late_pages.items, late->late_pages.count);
    walker_walk(&encoder->walker, registers, mode, &encoder->stack);
    stack_encoder_encode(encoder, zones);
    bool is_sound = (!late->survey.count || has_nothing_been_freed(late, memory)) &&
                    is_trace_in_place(late, memory) && fits_survey(&late->survey, &encoder->stack);
    if (has_read_stacks_in_time(late, memory) && is_sound && memory->error != ESRCH) {
        late->successes++;
        return true;
    }
    stack_encoder_discard(encoder);
    back_off(late);
    return false;
}
