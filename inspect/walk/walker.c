#include "inspect/walk/walker.h"

#include "inspect/arch/jit_code.h"
#include "inspect/unwind/corrections.h"
#include "inspect/unwind/lost_registers.h"
#include "inspect/walk/activation.h"
#include "inspect/walk/interpreter_frames.h"
#include "inspect/walk/jit_frames.h"
#include "inspect/walk/loading.h"
#include "inspect/walk/ownership.h"

/* Bounds the time of a walk. Each step below returns whether there is more to walk. */
enum {
    MAX_NATIVE_FRAMES = 100000
};

void walker_init(struct walker *walker, const struct target *target)
{
    walker->target = target;
}

static struct frame unknown(enum unknown_reason reason)
{
    return (struct frame){.kind = FRAME_UNKNOWN, .position = reason};
}

static void add_unknown_frames(struct walk *walk, const struct activation *activation,
                               enum unknown_reason reason)
{
    walk_add_lua(walk, activation, unknown(reason));
    activation_close(walk, activation, 0);
}

/* Returns false unless this walk is a survey. */
static bool note_in_survey(const struct walk *walk, const struct activation *activation)
{
    struct walk_survey *survey = walk->walker->survey;
    if (!survey)
        return false;
    for (uint32_t i = 0; i < survey->count; i++)
        if (survey->activations[i].thread == activation->thread)
            return true;
    if (survey->count < SURVEY_MAX_ACTIVATIONS)
        survey->activations[survey->count++] = (struct surveyed_thread){
            activation->build, activation->layout, activation->thread, activation->global};
    else
        survey->is_full = true;
    return true;
}

static void add_interpreted(struct walk *walk, const struct activation *activation,
                            const struct interpreter_rule *rule)
{
    if (!note_in_survey(walk, activation))
        add_interpreter_frames(walk, activation, rule);
}

static bool add_compiled(struct walk *walk, const struct activation *activation, vm_address pc)
{
    if (!note_in_survey(walk, activation))
        return add_trace_frames(walk, activation, pc);
    walk->walker->survey->trace_pc = pc;
    return true;
}

static bool leave(struct walk *walk, const struct activation *activation)
{
    activation_unwind(walk, activation->build, activation->c_frame, 0);
    return true;
}

/* Traces use the registers that the interpreter leaves alone, and save them in a place of their own. */
static bool leave_trace(struct walk *walk, const struct activation *activation)
{
    walk->registers.known = 0;
    return leave(walk, activation);
}

/* If threads share the VM, the trace may be running on another thread. */
static bool runs_own_trace(struct reader *reader, const struct activation *activation)
{
    const struct vm_layout *layout = activation->layout;
    return is_running_trace(reader, activation) &&
           read_ref(reader, layout, member(activation->global, layout->global.current_thread)) ==
               activation->thread;
}

/* Continues at an activation that a search found, from the return address of its last call. */
static bool skip_to(struct walk *walk, const struct activation *activation)
{
    bool in_trace = runs_own_trace(walk->reader, activation);
    vm_address call_sp = in_trace ? trace_call_sp(walk, activation) : activation->c_frame;
    if (!activation_is_own(walk, activation, call_sp))
        return false;
    vm_address return_address = in_trace ? trace_return_address(walk, activation, call_sp)
                                         : interpreter_return_address(walk, activation);
    walk->at_call = true;
    walk->callee_entry = 0;
    if (in_trace) {
        if (!return_address || !add_compiled(walk, activation, return_address - 1))
            add_exit_frames(walk, activation, 0, POSITION_UNKNOWN);
        return leave_trace(walk, activation);
    }
    const struct interpreter_rule *rule = interpreter_rule_at(activation->build, return_address - 1);
    walk->registers.known = 0;
    register_set(&walk->registers, REGISTER_PC, return_address);
    if (rule && (rule->kind == RULE_FRAMES || rule->kind == RULE_EMPTY))
        add_interpreted(walk, activation, rule);
    else
        add_unknown_frames(walk, activation, UNKNOWN_INTERPRETER_STATE);
    return leave(walk, activation);
}

static bool skip_to_next_activation(struct walk *walk, enum unknown_reason reason)
{
    struct activation activation;
    walk_add_native(walk, unknown(reason));
    return activation_search(walk, &activation) && skip_to(walk, &activation);
}

/* An error's landing pad is an instruction that does not follow a call. */
static bool is_landing_pad(const struct vm_build *build, vm_address pc)
{
    const struct interpreter_rule *before = interpreter_rule_at(build, pc - 1);
    const struct interpreter_rule *at = interpreter_rule_at(build, pc);
    return before && at && before->kind == RULE_UNKNOWN && at->kind != RULE_UNKNOWN;
}

/* Earlier errors leave stale C frames on the stack. The real one's address is among the local variables of
 * the exception runtime, or at the very end its distance is in a register. */
static bool is_known_to_runtime(const struct walk *walk, vm_address c_frame)
{
    enum {
        VARIABLES_SIZE = 4096
    };
    vm_address lowest = walk->innermost->value[REGISTER_SP];
    for (vm_address word = walk_sp(walk); word > lowest && walk_sp(walk) - word < VARIABLES_SIZE;
         word -= sizeof word)
        if (read_u64(walk->reader, word - sizeof word) == c_frame)
            return true;
    for (unsigned number = 0; number < GENERAL_REGISTER_COUNT; number++)
        if (lowest + walk->innermost->value[number] == c_frame)
            return true;
    return false;
}

/* The exception runtime overwrites its return address with the catcher's before it drops the frames between.
 * The PC is then right and the stack pointer too low, so this searches for the catcher's C frame. */
static bool skip_to_catcher(struct walk *walk, const struct vm_build *build)
{
    struct activation activation;
    vm_address first = (walk_sp(walk) + C_FRAME_ALIGNMENT) & -(vm_address)C_FRAME_ALIGNMENT;
    for (vm_address c_frame = first; walk->at_call && c_frame - first < C_FRAME_SEARCH_DISTANCE;
         c_frame += C_FRAME_ALIGNMENT) {
        /* Beyond the stack's end, each read would cost a fault. */
        if (!reader_copy(walk->reader, c_frame, &(uint64_t){0}, sizeof(uint64_t)))
            break;
        vm_address return_address = catcher_address(walk->reader, build->layout, &walk->registers, c_frame);
        if ((return_address == walk->registers.value[REGISTER_PC] || is_landing_pad(build, return_address)) &&
            is_known_to_runtime(walk, c_frame) && activation_open(walk, build, c_frame, &activation)) {
            register_set(&walk->registers, REGISTER_SP, c_frame);
            walk->callee_throws = false;
            return true;
        }
    }
    return skip_to_next_activation(walk, UNKNOWN_INTERPRETER_STATE);
}

static bool step_exit(struct walk *walk, const struct interpreter_rule *rule, struct stub stub)
{
    struct activation activation;
    if (!activation_search(walk, &activation))
        return skip_to_next_activation(walk, UNKNOWN_TRACE);
    if (rule->exit == EXIT_IN_JIT_STATE) {
        add_restoring_frames(walk, &activation, exit_saved_registers(walk_sp(walk), rule));
    } else {
        uint32_t state =
            read_u32(walk->reader, member(activation.global, activation.layout->global.vm_state));
        struct trace_exit exit = exit_being_taken(walk->reader, &walk->registers, rule, stub, state);
        add_exit_frames(walk, &activation, exit.trace, exit.number);
    }
    return leave_trace(walk, &activation);
}

static bool step_subroutine(struct walk *walk, const struct interpreter_rule *rule)
{
    subroutine_leave(walk->reader, rule, &walk->registers);
    walk->at_call = true;
    return true;
}

/* For when the stack pointer does not tell where the C frame is. */
static bool step_to_searched_activation(struct walk *walk, const struct interpreter_rule *rule)
{
    struct activation activation;
    if (!activation_search(walk, &activation))
        return skip_to_next_activation(walk, UNKNOWN_INTERPRETER_STATE);
    if (rule && rule->kind == RULE_FRAMES)
        add_interpreted(walk, &activation, rule);
    else
        add_unknown_frames(walk, &activation, rule ? UNKNOWN_INTERPRETER_STATE : UNKNOWN_VM_NOT_ANALYSED);
    return leave_trace(walk, &activation);
}

/* A stub is treated as the instruction that it jumps to, allowing for what it has yet to push. */
static bool step_interpreter(struct walk *walk, const struct vm_build *build, struct stub stub)
{
    bool lands = walk->at_call && !stub_is_whole_exit(stub) && is_landing_pad(build, stub.target + 1);
    stub.target += lands;
    const struct interpreter_rule *rule = interpreter_rule_at(build, stub.target);
    struct activation activation;
    walk->stack->in_vm_code |= !walk->native_count;
    if (rule && rule->kind == RULE_SUBROUTINE)
        return step_subroutine(walk, rule);
    if (rule && rule->kind == RULE_EXIT)
        return step_exit(walk, rule, stub);
    if (!rule || rule->kind == RULE_UNKNOWN || rule->stack_offset == STACK_OFFSET_UNKNOWN)
        return step_to_searched_activation(walk, rule);

    /* While C enters or leaves, the C frame may not name a thread yet, and there is nothing to add. */
    vm_address c_frame = c_frame_by_rule(walk_sp(walk), rule, stub);
    bool may_be_unset = (rule->kind == RULE_EMPTY && !walk->at_call) || rule->flags & RULE_CALLBACK;
    walk->in_protected_call |= rule->kind == RULE_EMPTY && walk->at_call;
    if (rule->kind == RULE_FRAMES || rule->base < REGISTER_COUNT || walk->at_call) {
        bool opened = activation_open(walk, build, c_frame, &activation);
        bool is_too_low = walk->at_call && walk->callee_throws &&
                          !(lands && catcher_address(walk->reader, build->layout, &walk->registers, c_frame));
        if (!may_be_unset && (!opened || is_too_low))
            return skip_to_catcher(walk, build);
        if (opened && rule->kind == RULE_EMPTY && walk->at_call)
            add_load_frame(walk, &activation);
        if (opened && activation_is_live(walk, &activation))
            add_interpreted(walk, &activation, rule);
    }
    activation_unwind(walk, build, c_frame, rule->flags);
    return true;
}

static bool add_frames_if_in_trace(struct walk *walk, const struct activation *activation)
{
    bool was_in_vm_code = walk->stack->in_vm_code;
    walk->stack->in_vm_code |= !walk->native_count;
    if (is_running_trace(walk->reader, activation) && add_compiled(walk, activation, walk_pc(walk)))
        return true;
    walk->stack->in_vm_code = was_in_vm_code;
    return false;
}

static bool step_generated_code(struct walk *walk)
{
    /* A return address points to a stub only if it is the landing pad for an error in a trace. */
    struct stub stub = stub_follow(walk->reader, &walk->registers);
    const struct vm_build *build = build_of_interpreter(walk->walker->target, stub.target);
    if (build && (!walk->at_call || stub_is_whole_exit(stub)))
        return step_interpreter(walk, build, stub);
    if (stub_enters_trace(stub)) {
        register_set(&walk->registers, REGISTER_PC, stub.target);
        walk->at_call = false;
    }

    struct activation activation;
    if (activation_recall(walk, &activation) && add_frames_if_in_trace(walk, &activation))
        return leave_trace(walk, &activation);
    bool is_found = activation_search(walk, &activation);
    if (is_found && add_frames_if_in_trace(walk, &activation))
        return leave_trace(walk, &activation);
    walk->outside_vm = true;
    walk_add_native(walk, unknown(UNKNOWN_NO_UNWIND_INFO));
    return is_found && skip_to(walk, &activation);
}

/* The routine through which the interpreter makes FFI calls follows its code. */
static bool is_ffi_call(const struct walk *walk)
{
    const struct vm_build *build = build_of_interpreter(walk->walker->target, walk->callee_entry - 1);
    return build && build->layout->has_ffi;
}

static bool step(struct walk *walk)
{
    struct walker *walker = walk->walker;
    vm_address pc = walk_pc(walk);
    const struct vm_build *build = build_of_interpreter(walker->target, pc);
    if (build)
        return step_interpreter(walk, build, (struct stub){.target = pc});

    const struct unwind_rule *rule =
        walk->at_call
            ? unwind_cache_find(&walker->unwind_cache, walker->target, walk->reader, pc)
            : unwind_cache_find_interrupted(&walker->unwind_cache, walker->target, walk->reader, pc);
    if (!rule)
        return skip_to_next_activation(walk, UNKNOWN_UNWINDER_BUSY);
    if (rule->kind == UNWIND_NO_MODULE)
        return step_generated_code(walk);
    struct unwind_rule corrected;
    if (rule->kind == UNWIND_NO_INFO && !walk->at_call &&
        describe_clone(walk->reader, &walk->registers, &corrected))
        rule = &corrected;
    /* After a call, no register still holds the caller's return address. */
    if (rule->kind == UNWIND_NO_INFO || (walk->at_call && returns_through_register(rule))) {
        if (walk->at_call && is_start_of_fiber(walk, pc + 1))
            return false;
        walk_add_native(walk, (struct frame){.address = pc, .kind = FRAME_NATIVE});
        walk->outside_vm = true;
        return !is_start_of_process(walk, pc) && skip_to_next_activation(walk, UNKNOWN_NO_UNWIND_INFO);
    }
    walk_add_native(walk, (struct frame){.address = pc, .kind = FRAME_NATIVE});
    if (rule->kind == UNWIND_OUTERMOST)
        return false;
    walk->callee_entry = pc - rule->function_offset;
    if (!walk->classified && walk->inner_call_count < WALKER_INNER_CALLS)
        walker->inner_calls[walk->inner_call_count++] = (struct native_call){pc, walk->callee_entry};
    walk->callee_throws = rule->throws;
    if (is_ffi_call(walk)) {
        walk->outside_vm |= walk->at_call && !walk->classified;
        corrected = correct_ffi_call_rule(walk->reader, pc, walk->at_call, rule);
        rule = &corrected;
    }
    if (!register_known(&walk->registers, rule->cfa_base) || returns_through_register(rule))
        recover_registers(walker->target, walk->reader, rule, pc, &walk->registers);
    if (!unwind_rule_apply(rule, walk->reader, &walk->registers))
        return skip_to_next_activation(walk, UNKNOWN_UNREADABLE_STACK);
    walk->at_call = rule->kind == UNWIND_TO_CALLER;
    return true;
}

void walker_walk(struct walker *walker, const struct registers *registers, enum stack_mode mode,
                 struct stack *out)
{
    memset(out, 0, offsetof(struct stack, frames));
    out->state = VM_STATE_HOST;
    struct walk walk = {.walker = walker,
                        .reader = &walker->reader,
                        .stack = out,
                        .mode = mode,
                        .registers = *registers,
                        .innermost = registers};
    reader_forget(walk.reader);

    uint32_t steps = 0;
    while (step(&walk) && !walk.finished && walk.registers.value[REGISTER_PC]) {
        if (++steps == MAX_NATIVE_FRAMES) {
            walk_add_native(&walk, unknown(UNKNOWN_UNREADABLE_STACK));
            break;
        }
    }
    if (walker->survey)
        walker->survey->last_sp = walk_sp(&walk);
    walk_end(&walk);
}
