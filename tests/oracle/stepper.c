/* Single-steps, and finds the checkpoints and marks of the run. */
#include "tests/oracle/stepper.h"

#include <execinfo.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unwind.h>

#include "base/allocate.h"
#include "tests/oracle/judge.h"
#include "tests/oracle/processor.h"
#include "tests/oracle/shadow.h"
#include "tests/oracle/truth.h"

enum {
    SIGNAL_STACK_SIZE = 8 << 20,
    MAX_THREADS = 4096,
    MAX_OUTER_CALLS = 64
};

struct suspended_thread {
    lua_State *thread;
    stack_id stack;
    uint32_t resumer_depth;
};

static struct {
    const struct subject *subject;
    struct loaded_module allocator, loader;
    vm_address pc, stack_pointer; /* at the last step */
    enum code_area area;
    uint64_t checkpoint_number;
    lua_State *thread;
    stack_id stack, resumer;
    bool has_entered_trace, is_unwinding; /* since the checkpoint */
    struct suspended_thread suspended[MAX_THREADS];
} run;

static enum code_area area_of(vm_address pc)
{
    const struct subject *subject = run.subject;
    struct loaded_module module;
    if (pc - subject->module.interpreter_start < subject->vm.layout.interpreter_size)
        return AREA_INTERPRETER;
    return find_module_in_self(&subject->target, pc, &module) ? AREA_NATIVE : AREA_TRACE;
}

static uint64_t load_ref(vm_address address, int32_t offset)
{
    uint64_t value = 0;
    memcpy(&value, (const void *)member(address, offset), run.subject->vm.layout.gc64 ? 8 : 4);
    return value;
}

static vm_address global_state(void)
{
    return load_ref((vm_address)run.thread, run.subject->vm.layout.thread.global);
}

/* The FFI's callback stubs are generated code too. */
static bool is_trace_running(void)
{
    const struct vm_layout *layout = &run.subject->vm.layout;
    return layout->has_jit && load_ref(global_state(), layout->global.jit_base);
}

/* Of the functions that the interpreter calls, only the compiler's take the jit_State first. */
static bool is_entering_compiler(enum code_area area, const struct registers *registers)
{
    const struct vm_layout *layout = &run.subject->vm.layout;
    return layout->has_jit && run.area == AREA_INTERPRETER && area == AREA_NATIVE &&
           first_argument(registers) == member(global_state(), layout->global.jit);
}

static struct suspended_thread *suspended_entry(const lua_State *thread)
{
    size_t index = (uintptr_t)thread / sizeof(uint64_t) % MAX_THREADS;
    for (size_t tries = 0; run.suspended[index].thread && run.suspended[index].thread != thread; tries++) {
        if (tries == MAX_THREADS)
            give_up("the scenario has too many coroutines");
        index = (index + 1) % MAX_THREADS;
    }
    return &run.suspended[index];
}

static void reach_checkpoint(lua_State *thread, stack_id stack, bool is_return)
{
    struct checkpoint checkpoint = {
        .stack = stack, .is_return = is_return, .switches_thread = thread != run.thread};
    stack_id resumer = shadow_resumer(thread);
    if (thread != run.thread && stack_top(resumer)->depth > stack_top(run.resumer)->depth) {
        const struct suspended_thread *entry = suspended_entry(thread);
        if (entry->stack && stack_top(entry->stack)->frame.kind != FUNCTION_LUA)
            checkpoint.resumed = stack_rebase(entry->stack, entry->resumer_depth, resumer);
    } else if (thread != run.thread) {
        stack_id left = lua_status(run.thread) == LUA_YIELD ? run.stack : 0;
        *suspended_entry(run.thread) =
            (struct suspended_thread){run.thread, left, stack_top(run.resumer)->depth};
    }
    judge_checkpoint(checkpoint);
    run.checkpoint_number++;
    run.thread = thread;
    run.stack = stack;
    run.resumer = resumer;
    run.has_entered_trace = run.is_unwinding = false;
}

/* After a builtin, a stitched trace is entered by a plain jump to JLOOP's handler. */
static bool is_entering_stitched_trace(vm_address pc)
{
    const struct vm_description *vm = &run.subject->vm;
    for (int32_t opcode = 0;
         stack_top(run.stack)->frame.kind != FUNCTION_LUA && opcode < vm->layout.opcode.first_header;
         opcode++)
        if (pc == run.subject->module.interpreter_start + vm->layout.handlers[opcode])
            return strcmp(vm->opcode_names[opcode], "JLOOP") == 0;
    return false;
}

static void reach_dispatch(const struct registers *registers)
{
    const struct vm_description *vm = &run.subject->vm;
    vm_address c_frame = registers->value[REGISTER_SP];
    lua_State *thread = (lua_State *)load_ref(c_frame, vm->layout.c_frame.thread);
    struct dispatch dispatch = dispatch_in(registers);
    stack_id stack = truth_at_dispatch(&vm->layout, thread, shadow_resumer(thread),
                                       registers->value[REGISTER_BASE], dispatch.pc, c_frame);
    reach_checkpoint(thread, stack,
                     is_dispatch(run.pc) && dispatch.opcode < VM_MAX_OPCODES &&
                         strncmp(vm->opcode_names[dispatch.opcode], "RET", 3) == 0);
}

/* The interpreter has returned to whoever entered it, whose stack is as it was. */
static void reach_return(const struct shadow_call *call)
{
    stack_id stack = call->follows_trace ? truth_of_thread(&run.subject->vm.layout, call->thread,
                                                           shadow_resumer(call->thread))
                                         : call->stack;
    reach_checkpoint(call->thread, stack, false);
}

static void look_for_mark(const mcontext_t *context)
{
    uint64_t number;
    uint32_t event = arithmetic_result(run.pc, context, &number) ? reference_event_marked_by(number) : 0;
    if (event)
        judge_mark(event);
}

static void follow_calls(const struct registers *registers)
{
    struct call_change change = call_change_since(run.pc, run.stack_pointer, registers);
    struct shadow_call call;
    if (change.is_call)
        shadow_push((struct shadow_call){change.level, 0, change.return_address, run.area,
                                         run.checkpoint_number, run.thread, run.stack,
                                         run.has_entered_trace});
    else if (shadow_pop(change.lowest_level, &call) && run.area == AREA_INTERPRETER && change.is_return &&
             call.checkpoint_number != run.checkpoint_number)
        reach_return(&call);
    if (change.slot)
        shadow_note_slot(change.slot);
}

static bool is_inside(const struct loaded_module *module, vm_address pc)
{
    return pc >= module->start && pc < module->end;
}

static void take_step(const mcontext_t *context)
{
    struct registers registers;
    registers_from_context(context, &registers);
    struct step step = {.pc = registers.value[REGISTER_PC], .area = area_of(registers.value[REGISTER_PC])};
    if (run.pc)
        follow_calls(&registers);
    /* With dual numbers, LuaJIT's C code adds an integer to a float for the interpreter. */
    const struct elf_image *image = &run.subject->module.image;
    if (run.area != AREA_NATIVE || (run.pc >= image->start && run.pc < image->end))
        look_for_mark(context);
    if (run.area == AREA_INTERPRETER && (is_dispatch(run.pc) || is_entering_stitched_trace(step.pc)))
        reach_dispatch(&registers);
    if (step.area == AREA_TRACE && !is_trace_running())
        step.area = AREA_STUB;
    step.enters_compiler = is_entering_compiler(step.area, &registers);
    run.has_entered_trace |= step.area == AREA_TRACE;
    run.is_unwinding |= step.pc == (vm_address)_Unwind_RaiseException;
    run.pc = step.pc;
    run.stack_pointer = registers.value[REGISTER_SP];
    run.area = step.area;

    step.is_unwinding = run.is_unwinding;
    step.wrong_native = shadow_check(subject_walk(&registers), &step, run.checkpoint_number);
    subject_send(&step);
    /* The models call malloc, so they wait while the program may be inside it. */
    if (!is_inside(&run.allocator, step.pc) && !is_inside(&run.loader, step.pc))
        while (subject_receive(&step))
            judge_step(&step);
}

static bool is_generated(vm_address pc)
{
    return area_of(pc) == AREA_TRACE;
}

void stepper_catch_traps(void (*on_trap)(int, siginfo_t *, void *))
{
    stack_t stack = {.ss_sp = allocate(SIGNAL_STACK_SIZE, 1), .ss_size = SIGNAL_STACK_SIZE};
    struct sigaction action = {.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    if (sigaltstack(&stack, NULL) || sigaction(SIGTRAP, &action, NULL))
        give_up("SIGTRAP cannot be caught");
}

int stepper_call(const struct subject *subject, lua_State *thread, int argument_count)
{
    run.subject = subject;
    run.thread = thread;
    run.area = AREA_NATIVE;
    find_module_in_self(&subject->target, (vm_address)malloc, &run.allocator);
    find_module_in_self(&subject->target, getauxval(AT_BASE), &run.loader);
    stepping_init(take_step, is_generated);

    void *outer[MAX_OUTER_CALLS];
    for (int i = backtrace(outer, MAX_OUTER_CALLS) - 1; i > 0; i--)
        shadow_push((struct shadow_call){UINT64_MAX, 0, (vm_address)outer[i],
                                         .caller_area = area_of((vm_address)outer[i])});
    reach_checkpoint(thread, truth_of_thread(&subject->vm.layout, thread, 0), false);
    stepping_toggle();
    int status = lua_pcall(thread, argument_count, 1, 0);
    stepping_toggle();
    reach_checkpoint(thread, run.stack, false);
    return status;
}
