#include "inspect/walk/ownership.h"

#include "inspect/luajit/object.h"
#include "inspect/walk/activation.h"

enum {
    MAX_STEPS = 256
};

enum native_step {
    STEPPED,
    AT_START_OF_FIBER,
    AT_START_OF_THREAD,
    STUCK
};

/* Leaves a frame whose PC is a return address, without looking at its Lua frames. */
static enum native_step step_out(struct walk *walk, struct registers *registers)
{
    struct walker *walker = walk->walker;
    vm_address pc = registers->value[REGISTER_PC] - 1;
    const struct vm_build *build = build_of_interpreter(walker->target, pc);
    if (build) {
        const struct interpreter_rule *rule = interpreter_rule_at(build, pc);
        if (!rule || (rule->kind != RULE_FRAMES && rule->kind != RULE_EMPTY) ||
            rule->stack_offset == STACK_OFFSET_UNKNOWN)
            return STUCK;
        c_frame_leave(walk->reader, build->layout, build->map,
                      c_frame_by_rule(registers->value[REGISTER_SP], rule, (struct stub){0}), 0, registers);
        return STEPPED;
    }
    const struct unwind_rule *rule =
        unwind_cache_find(&walker->unwind_cache, walker->target, walk->reader, pc);
    if (rule && rule->kind == UNWIND_OUTERMOST)
        return AT_START_OF_THREAD;
    if (rule && rule->kind == UNWIND_TO_CALLER)
        return unwind_rule_apply(rule, walk->reader, registers) ? STEPPED : STUCK;
    return is_start_of_fiber(walk, pc + 1) ? AT_START_OF_FIBER : STUCK;
}

/* Arriving at exactly `call_sp` confirms every guess that was made on the way. */
static bool leads_to(struct walk *walk, struct registers registers, vm_address call_sp)
{
    for (int steps = 0; steps < MAX_STEPS && registers.value[REGISTER_SP] < call_sp; steps++) {
        enum native_step step = step_out(walk, &registers);
        if (step != STEPPED && (step != STUCK || !assume_frame_pointer(walk->reader, &registers)))
            return false;
    }
    return registers.value[REGISTER_SP] == call_sp;
}

static bool is_linked_by_calls(struct walk *walk, vm_address call_sp)
{
    struct registers frameless = walk->registers, framed = walk->registers;
    return (assume_no_frame(walk->reader, &frameless) && leads_to(walk, frameless, call_sp)) ||
           (assume_frame_pointer(walk->reader, &framed) && leads_to(walk, framed, call_sp));
}

static bool runs_in_fiber(struct walk *walk, const struct activation *activation)
{
    struct registers registers = {0};
    enum native_step step = STEPPED;
    c_frame_leave(walk->reader, activation->layout, activation->build->map, activation->c_frame, 0,
                  &registers);
    for (int steps = 0; steps < MAX_STEPS && step == STEPPED; steps++)
        step = step_out(walk, &registers);
    return step == AT_START_OF_FIBER;
}

/* A thread's own stack is contiguous, unless fiber stacks are allocated as arrays on it. */
bool activation_is_own(struct walk *walk, const struct activation *activation, vm_address call_sp)
{
    const struct walker *walker = walk->walker;
    bool is_elsewhere = walker->stack_end &&
                        (walk_sp(walk) < walker->stack_start || activation->c_frame >= walker->stack_end);
    return (!is_elsewhere && !runs_in_fiber(walk, activation)) || is_linked_by_calls(walk, call_sp);
}

/* Only the host's code can hand the VM to another thread: a C function, an FFI call or a hook. */
static bool may_have_left_vm(const struct walk *walk, const struct activation *activation, struct frame top)
{
    return top.kind == FRAME_C_FUNCTION || top.kind == FRAME_UNKNOWN || walk->outside_vm ||
           read_u8(walk->reader, member(activation->global, activation->layout->global.hook_mask)) &
               HOOK_ACTIVE;
}

/* LuaJIT is often stripped, so recognise the collector's entry points by their store to vmstate. */
static bool has_collector_frame(const struct walk *walk, const struct activation *activation)
{
    enum {
        PROLOGUE = 128,
        LONGEST_SEARCH = 2048
    };
    struct walker *walker = walk->walker;
    const struct native_call *calls = walker->inner_calls;
    for (uint32_t i = 0; i < walk->inner_call_count; i++)
        if (calls[i].pc == walker->collector_pc && walker->collector_build == activation->build)
            return true;

    const struct vm_build *build = activation->build;
    int32_t offset = activation->layout->global.vm_state;
    uint32_t value = read_u32(walk->reader, member(activation->global, offset));
    for (uint32_t i = 0; i < walk->inner_call_count; i++) {
        vm_address pc = calls[i].pc, start = calls[i].entry;
        vm_address end = pc > start + PROLOGUE ? pc : start + PROLOGUE;
        if (pc >= build->module_start && pc < build->module_end &&
            code_stores_constant(walk->reader, end - start > LONGEST_SEARCH ? end - LONGEST_SEARCH : start,
                                 end, offset, value)) {
            walker->collector_pc = pc;
            walker->collector_build = build;
            return true;
        }
    }
    return false;
}

/* The compiler and the exit handler do their work in a protected call. */
bool vm_work_is_own(const struct walk *walk, const struct activation *activation, struct frame top,
                    enum vm_state state)
{
    if (!may_have_left_vm(walk, activation, top))
        return true;
    return state == VM_STATE_GC ? has_collector_frame(walk, activation) : walk->in_protected_call;
}
