#include "inspect/walk/jit_frames.h"

#include "inspect/arch/jit_code.h"
#include "inspect/walk/activation.h"
#include "inspect/walk/interpreter_frames.h"
#include "inspect/walk/lua_stack.h"
#include "inspect/walk/moved_stack.h"
#include "inspect/walk/restored_frames.h"
#include "inspect/walk/torn_frame.h"

enum {
    MAX_TRACES = 65536,
    MAX_SIDE_TRACES = 1024
};

static vm_address jit_member(const struct activation *activation, int32_t offset)
{
    return member(member(activation->global, activation->layout->global.jit), offset);
}

static vm_address trace_base(struct reader *reader, const struct activation *activation)
{
    return read_ref(reader, activation->layout,
                    member(activation->global, activation->layout->global.jit_base));
}

bool is_running_trace(struct reader *reader, const struct activation *activation)
{
    return activation->layout->has_jit && trace_base(reader, activation);
}

static uint32_t trace_capacity(struct reader *reader, const struct activation *activation)
{
    if (!(activation->layout->features & VM_FEATURE_TRACES))
        return 0;
    uint32_t capacity = read_u32(reader, jit_member(activation, activation->layout->jit.trace_capacity));
    return capacity <= MAX_TRACES ? capacity : 0;
}

vm_address trace_numbered(struct reader *reader, const struct activation *activation, uint32_t number)
{
    const struct vm_layout *layout = activation->layout;
    if (!number || number >= trace_capacity(reader, activation))
        return 0;
    vm_address traces = read_u64(reader, jit_member(activation, layout->jit.traces));
    return read_ref(reader, layout, ref_element(layout, traces, number));
}

static vm_address code_of(struct reader *reader, const struct vm_layout *layout, vm_address trace)
{
    return trace ? read_u64(reader, member(trace, layout->trace.code)) : 0;
}

static vm_address trace_if_holding(struct reader *reader, const struct activation *activation,
                                   uint32_t number, vm_address pc)
{
    const struct vm_layout *layout = activation->layout;
    vm_address trace = trace_numbered(reader, activation, number);
    bool holds = trace && pc - code_of(reader, layout, trace) <
                              read_u32(reader, member(trace, layout->trace.code_size));
    return holds ? trace : 0;
}

static uint32_t declared_trace(struct reader *reader, const struct activation *activation)
{
    return read_u32(reader, member(activation->global, activation->layout->global.vm_state));
}

/* The trace that vmstate names may have jumped to its linked trace, or to a side trace of its root. */
static vm_address successor_holding(struct reader *reader, const struct activation *activation,
                                    uint32_t number, vm_address pc)
{
    const struct vm_layout *layout = activation->layout;
    vm_address trace = trace_numbered(reader, activation, number);
    if (!trace)
        return 0;
    vm_address found =
        trace_if_holding(reader, activation, read_u16(reader, member(trace, layout->trace.link)), pc);
    uint32_t root = read_u16(reader, member(trace, layout->trace.root));
    trace = root ? trace_numbered(reader, activation, root) : trace;
    for (int steps = 0; trace && !found && steps < MAX_SIDE_TRACES; steps++) {
        number = read_u16(reader, member(trace, layout->trace.next_side));
        trace = trace_numbered(reader, activation, number);
        found = trace_if_holding(reader, activation, number, pc);
    }
    return found;
}

vm_address trace_return_address(struct walk *walk, const struct activation *activation, vm_address call_sp)
{
    uint32_t number = declared_trace(walk->reader, activation);
    vm_address found = return_address_in_register(&walk->registers);
    if (found && trace_if_holding(walk->reader, activation, number, found - 1))
        return found;
    found = 0;
    for (vm_address slot = first_return_slot(&walk->registers, call_sp); slot < call_sp;
         slot += sizeof slot) {
        vm_address address = return_address_at(walk->reader, slot);
        if (address == found || !trace_if_holding(walk->reader, activation, number, address - 1))
            continue;
        if (found)
            return 0; /* an earlier call has left one of the two behind */
        found = address;
    }
    return found;
}

/* Whether the current frame is in other generated code that a trace called, such
 * as a regular expression's. */
static bool is_called_by_trace(struct walk *walk, const struct activation *activation)
{
    vm_address call_sp = trace_call_sp(walk, activation);
    return call_sp > walk_sp(walk) + C_FRAME_ALIGNMENT && trace_return_address(walk, activation, call_sp);
}

/* vmstate still names the previous trace in the first instructions of the next, so it is only a hint.
 * Looking at every trace comes last, as each is a cache miss. */
static vm_address trace_holding(struct walk *walk, const struct activation *activation, vm_address pc)
{
    uint32_t declared = declared_trace(walk->reader, activation);
    vm_address trace = trace_if_holding(walk->reader, activation, declared, pc);
    if (trace)
        return trace;
    uint16_t *recent = &walk->walker->recent_traces[pc / 32 % WALKER_RECENT_TRACES];
    trace = trace_if_holding(walk->reader, activation, *recent, pc);
    if (!trace)
        trace = successor_holding(walk->reader, activation, declared, pc);
    if (trace || is_called_by_trace(walk, activation))
        return trace;
    for (uint32_t number = trace_capacity(walk->reader, activation); number-- && !trace;) {
        trace = trace_if_holding(walk->reader, activation, number, pc);
        *recent = (uint16_t)number;
    }
    return trace;
}

static void add_frames(struct walk *walk, const struct activation *activation, struct frame top,
                       vm_address base)
{
    if (!top.address)
        top = (struct frame){.kind = FRAME_UNKNOWN, .position = UNKNOWN_TRACE};
    walk_add_lua(walk, activation, top);
    struct walk_mark mark = walk_mark(walk);
    struct lua_position position = lua_frame_at(walk->reader, activation->layout, base);
    mend_torn_frame(walk, activation, &position);
    vm_address below = lua_stack_walk_callers(walk, activation, position);
    vm_address moved = base_in_moved_stack(walk, activation, base, below);
    if (moved) {
        walk_go_back(walk, mark);
        below =
            lua_stack_walk_callers(walk, activation, lua_frame_at(walk->reader, activation->layout, moved));
    }
    activation_close(walk, activation, below);
}

bool add_trace_frames(struct walk *walk, const struct activation *activation, vm_address pc)
{
    const struct vm_layout *layout = activation->layout;
    vm_address trace = trace_holding(walk, activation, pc);
    if (!trace)
        return false;
    vm_address target = walk->at_call ? 0 : trace_tail_target(walk->reader, pc);
    if (target) {
        /* jit_base already belongs to the linked trace. */
        uint32_t link = read_u16(walk->reader, member(trace, layout->trace.link));
        vm_address linked = trace_numbered(walk->reader, activation, link);
        if (code_of(walk->reader, layout, linked) == target) {
            trace = linked;
            pc = target;
        }
    }
    struct frame top = {trace, (uint32_t)(pc - code_of(walk->reader, layout, trace)), FRAME_TRACE, 0};
    add_frames(walk, activation, top, trace_base(walk->reader, activation));
    return true;
}

vm_address trace_call_sp(struct walk *walk, const struct activation *activation)
{
    vm_address trace = trace_numbered(walk->reader, activation, declared_trace(walk->reader, activation));
    if (!trace)
        return 0;
    uint16_t spilled = read_u16(walk->reader, member(trace, activation->layout->trace.stack_adjustment));
    return trace_stack_pointer(activation->c_frame, spilled);
}

void add_exit_frames(struct walk *walk, const struct activation *activation, uint32_t trace, uint32_t exit)
{
    struct frame top = {trace_numbered(walk->reader, activation, trace), exit, FRAME_TRACE_EXIT, 0};
    add_frames(walk, activation, top, trace_base(walk->reader, activation));
}

void add_restoring_frames(struct walk *walk, const struct activation *activation, vm_address saved_registers)
{
    static const struct interpreter_rule restored = {.kind = RULE_FRAMES,
                                                     .base = SOURCE_THREAD,
                                                     .function = SOURCE_FRAME,
                                                     .link = SOURCE_FRAME,
                                                     .pc = SOURCE_SAVED_PC,
                                                     .pc_form = PC_AT};
    const struct vm_layout *layout = activation->layout;
    if (walk->classified || declared_state(walk->reader, activation) != VM_STATE_EXIT) {
        add_interpreter_frames(walk, activation, &restored);
        return;
    }
    uint32_t number = read_u32(walk->reader, jit_member(activation, layout->jit.parent));
    uint32_t exit = read_u32(walk->reader, jit_member(activation, layout->jit.exit));
    struct frame top = {trace_numbered(walk->reader, activation, number), exit, FRAME_TRACE_EXIT, 0};
    vm_address base = trace_base(walk->reader, activation);
    if (!base)
        base = base_before_restoring(walk, activation, top.address, exit, saved_registers);
    add_frames(walk, activation, top, base);
}
