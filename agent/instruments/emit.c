#include "agent/instruments/emit.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "agent/instruments/arch/registers_here.h"
#include "agent/instruments/host_lua.h"
#include "agent/sampler/guarded_reads.h"
#include "agent/sampler/prefetch.h"
#include "agent/state/build_tables.h"

/* From the linker: the bounds of the agent's own code. */
extern const char __ehdr_start[] __attribute__((visibility("hidden")));
extern const char __etext[] __attribute__((visibility("hidden")));

bool emit_record(uint32_t type, const void *payload, uint32_t size)
{
    int saved_errno = errno;
    struct agent_thread *thread = agent_thread_enter();
    bool is_written = thread && ring_write(&thread->work->writer.ring, type, payload, size);
    if (thread)
        agent_thread_leave(thread);
    errno = saved_errno;
    return is_written;
}

void emit_warning(const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    emit_record(RECORD_WARNING, text, (uint32_t)strlen(text));
}

struct reading {
    struct agent_thread *thread;
    reading_function function;
    void *argument;
    struct registers registers;
};

static void start_reading(void *argument)
{
    struct reading *reading = argument;
    agent_collect_maps(reading->thread->session);
    reading->function(reading->thread, &reading->registers, reading->argument);
}

void read_from_here(struct agent_thread *thread, reading_function function, void *argument)
{
    struct reading reading = {.thread = thread, .function = function, .argument = argument};
    registers_here(&reading.registers);
    guarded_reads_run(thread, NULL, start_reading, &reading);
}

static uint32_t skip_native(const struct stack *stack, uint32_t index, vm_address start, vm_address end)
{
    while (index < stack->count && stack->frames[index].kind == FRAME_NATIVE &&
           stack->frames[index].address >= start && stack->frames[index].address < end)
        index++;
    return index;
}

/* Every allocation passes through the agent and LuaJIT's constructors,
 * so the stack starts at their caller. */
static void drop_allocator_frames(struct stack *stack)
{
    uint32_t count = skip_native(stack, 0, (vm_address)__ehdr_start, (vm_address)__etext);
    if (stack->build) {
        count = skip_native(stack, count, stack->build->module_start, stack->build->module_end);
    } else if (count < stack->count && stack->frames[count].kind == FRAME_NATIVE) {
        const struct host_lua *lua = host_lua_at((const void *)stack->frames[count].address);
        count = lua ? skip_native(stack, count + 1, lua->code_start, lua->code_end) : count;
    }
    if (count == stack->count)
        return;
    stack->count -= count;
    memmove(stack->frames, stack->frames + count, stack->count * sizeof *stack->frames);
    memmove(stack->frame_builds, stack->frame_builds + count, stack->count);
}

static void walk_allocation(struct agent_thread *thread, const struct registers *registers, void *unused)
{
    (void)unused;
    struct stack *stack = &thread->work->stack;
    walker_walk(&thread->work->walker, registers, (enum stack_mode)thread->settings.stacks, stack);
    if (stack->build)
        stack->gc_phase = gc_phase_of(&thread->work->walker.reader, stack->build->layout, stack->global);
}

void walk_from_allocator(struct agent_thread *thread)
{
    prefetch_for_sample(thread, 0);
    read_from_here(thread, walk_allocation, NULL);
    drop_allocator_frames(&thread->work->stack);
}
