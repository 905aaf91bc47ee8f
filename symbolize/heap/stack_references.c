#include "symbolize/heap/stack_references.h"

#include "contract/vm_state.h"
#include "inspect/walk/lua_stack.h"
#include "symbolize/vm/thread_frames.h"

struct stack_scan {
    struct vm_heap *heap;
    struct reference_visitor visitor;
    vm_address thread, start, end;
    vm_address open_upvalue; /* the next in the thread's list, which goes down the stack */
};

static struct thread_frames frames_from(const struct stack_scan *scan, vm_address base)
{
    return thread_frames_from(scan->heap->reader, scan->heap->layout.vm, scan->thread, scan->start, base);
}

static bool is_frame(const struct stack_scan *scan, vm_address base)
{
    if (base <= scan->start || base >= scan->end || (base - scan->start) % VALUE_SIZE)
        return false;
    struct thread_frames frames = frames_from(scan, base);
    for (struct frame frame; thread_frames_next(&frames, &frame);)
        continue;
    return !frames.is_broken;
}

/* While Lua code runs, the thread's own BASE is stale. A trace keeps it in the global state, and the
 * interpreter in a register. */
static vm_address running_base(const struct stack_scan *scan, vm_address saved)
{
    const struct vm_heap *heap = scan->heap;
    const struct vm_layout *vm = heap->layout.vm;
    vm_address in_trace =
        vm->has_jit ? read_ref(heap->reader, vm, member(heap->global, vm->global.jit_base)) : 0;
    if (is_frame(scan, in_trace))
        return in_trace;
    uint32_t state = ~read_u32(heap->reader, member(heap->global, vm->global.vm_state));
    bool is_saved = state < VM_MAX_STATES && vm->states[state] != VM_STATE_INTERPRETER &&
                    vm->states[state] != VM_STATE_BUILTIN;
    vm_address highest = 0;
    for (size_t i = 0; !is_saved && i < heap->words.register_count; i++)
        if (heap->words.registers[i] > highest && is_frame(scan, heap->words.registers[i]))
            highest = heap->words.registers[i];
    return highest ? highest : saved;
}

static uint32_t position_at(const struct stack_scan *scan, struct lua_position position, vm_address pc)
{
    struct frame frame;
    position.pc = pc;
    return pc > PC_OF_HEADER && pc % 4 == 0 &&
                   lua_frame_describe(scan->heap->reader, scan->heap->layout.vm, &position, &frame)
               ? frame.position
               : POSITION_UNKNOWN;
}

/* Of the innermost frame: where its trace starts, or else what a register or its C frame says. */
static uint32_t running_position(const struct stack_scan *scan, struct lua_position position)
{
    const struct vm_heap *heap = scan->heap;
    struct reader *reader = heap->reader;
    const struct vm_layout *vm = heap->layout.vm;
    uint32_t found = POSITION_UNKNOWN;
    int32_t number = (int32_t)read_u32(reader, member(heap->global, vm->global.vm_state));
    if (number > 0 && vm->features & VM_FEATURE_TRACES) {
        vm_address traces = read_u64(reader, member(heap->global, vm->global.jit + vm->jit.traces));
        vm_address trace = read_ref(reader, vm, ref_element(vm, traces, number));
        found = position_at(scan, position, read_ref(reader, vm, member(trace, vm->trace.start_pc)) + 4);
    }
    for (size_t i = 0; found == POSITION_UNKNOWN && i < heap->words.register_count; i++)
        found = position_at(scan, position, heap->words.registers[i]);
    vm_address c_frame =
        read_u64(reader, member(scan->thread, vm->thread.c_frame)) & ~(vm_address)C_FRAME_FLAGS;
    return found != POSITION_UNKNOWN
               ? found
               : position_at(scan, position, read_ref(reader, vm, member(c_frame, vm->c_frame.pc)));
}

static bool is_captured(struct stack_scan *scan, vm_address slot)
{
    struct reader *reader = scan->heap->reader;
    const struct vm_layout *vm = scan->heap->layout.vm;
    if (!scan->open_upvalue || read_ref(reader, vm, member(scan->open_upvalue, vm->upvalue.value)) != slot)
        return false;
    scan->open_upvalue = read_ref(reader, vm, scan->open_upvalue);
    return true;
}

/* Visits the stack slots from `end` down to `base`. */
static void visit_slots(struct stack_scan *scan, const struct frame *frame, vm_address base, vm_address end)
{
    for (vm_address slot = end; slot >= base + VALUE_SIZE;) {
        slot -= VALUE_SIZE;
        struct reference reference = {.kind = REFERENCE_SLOT,
                                      .key = (slot - base) / VALUE_SIZE,
                                      .frame = frame,
                                      .is_open_upvalue = is_captured(scan, slot)};
        visit_value(scan->heap, scan->visitor, reference, read_u64(scan->heap->reader, slot));
    }
}

static vm_address end_of_frame(const struct stack_scan *scan, const struct frame *frame, vm_address base)
{
    struct reader *reader = scan->heap->reader;
    const struct vm_layout *vm = scan->heap->layout.vm;
    vm_address prototype = function_prototype(reader, vm, frame->address);
    vm_address end =
        base + (vm_address)read_u8(reader, member(prototype, vm->prototype.frame_size)) * VALUE_SIZE;
    return end < scan->end ? end : scan->end;
}

void visit_stack(struct vm_heap *heap, vm_address thread, struct reference_visitor visitor)
{
    struct reader *reader = heap->reader;
    const struct vm_layout *vm = heap->layout.vm;
    struct block stack = vm_heap_blocks(heap, thread, OBJECT_THREAD).blocks[1];
    /* The address of an empty stack has not been validated. */
    heap->damage_count += !stack.size;
    if (!stack.size || !vm_heap_may_scan(heap, stack.address, stack.size))
        return;
    struct stack_scan scan = {.heap = heap,
                              .visitor = visitor,
                              .thread = thread,
                              .start = stack.address,
                              .end = stack.address + stack.size,
                              .open_upvalue =
                                  read_ref(reader, vm, member(thread, heap->layout.open_upvalues))};
    vm_address base = read_u64(reader, member(thread, vm->thread.base));
    vm_address top = read_u64(reader, member(thread, vm->thread.top));
    if (thread == read_ref(reader, vm, member(heap->global, vm->global.current_thread)) &&
        read_u64(reader, member(thread, vm->thread.c_frame)))
        base = running_base(&scan, base);
    if (base < scan.start || base > scan.end || top < scan.start || top > scan.end) {
        heap->damage_count++;
        base = scan.start;
        top = scan.end;
    }

    struct thread_frames frames = frames_from(&scan, base);
    bool is_innermost = true;
    for (struct frame frame; thread_frames_next(&frames, &frame); is_innermost = false) {
        base = frames.position.base;
        if (is_innermost && frame.kind == FRAME_LUA) {
            frame.position = running_position(&scan, frames.position);
            top = end_of_frame(&scan, &frame, base);
        }
        struct reference function = {.kind = REFERENCE_FUNCTION,
                                     .type = OBJECT_FUNCTION,
                                     .object = untag(frames.position.function),
                                     .frame = &frame};
        visitor.visit(visitor.context, &function);
        visit_slots(&scan, &frame, base, top);
        top = member(base, -function_slot_distance(vm));
    }
    visit_slots(&scan, NULL, frames.bottom, top);
}
