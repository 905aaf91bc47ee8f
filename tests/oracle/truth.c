#include "tests/oracle/truth.h"

#include <string.h>

enum {
    MAX_LEVELS = 4096,
    C_FUNCTION_ID = 1,
    GC64_ADDRESS_BITS = 47
};

static uint64_t load_ref(const struct vm_layout *layout, vm_address address)
{
    uint64_t value = 0;
    memcpy(&value, (const void *)address, layout->gc64 ? 8 : 4);
    return value;
}

/* Asking lua_getinfo for the function would push it, and so change the program under test. */
static struct stack_frame c_frame_of(const struct vm_layout *layout, lua_State *thread,
                                     const lua_Debug *level)
{
    vm_address stack = load_ref(layout, (vm_address)thread + (vm_address)layout->thread.stack);
    vm_address slot = stack + (vm_address)((level->i_ci & 0xffff) - layout->gc64) * sizeof(uint64_t);
    const uint8_t *closure =
        (const uint8_t *)(load_ref(layout, slot) & ((UINT64_C(1) << GC64_ADDRESS_BITS) - 1));
    struct stack_frame frame = {.kind = FUNCTION_BUILTIN, .function = closure[layout->function.builtin_id]};
    if (frame.function == C_FUNCTION_ID) {
        frame.kind = FUNCTION_C;
        memcpy(&frame.function, closure + layout->function.c_function, sizeof frame.function);
    }
    return frame;
}

stack_id truth_of_thread(const struct vm_layout *layout, lua_State *thread, stack_id resumer)
{
    static struct stack_frame frames[MAX_LEVELS];
    int count = 0;
    for (lua_Debug level; lua_getstack(thread, count, &level); count++) {
        if (count == MAX_LEVELS || !lua_getinfo(thread, "Sl", &level))
            give_up("the debug API gives no stack");
        frames[count] = strcmp(level.what, "C") == 0
                            ? c_frame_of(layout, thread, &level)
                            : lua_function_frame(level.source, level.linedefined, level.currentline);
    }
    while (count > 0)
        resumer = stack_push(resumer, frames[--count]);
    return resumer;
}

stack_id truth_at_dispatch(const struct vm_layout *layout, lua_State *thread, stack_id resumer,
                           vm_address base, vm_address pc, vm_address c_frame)
{
    /* These two stores are what the interpreter does before it calls a hook. They are undone, so that the
     * walker meets the stale values that it would meet in life. */
    uint8_t *saved_base = (uint8_t *)thread + layout->thread.base;
    uint8_t *saved_pc = (uint8_t *)c_frame + layout->c_frame.pc;
    uint64_t old_base, old_pc;
    size_t pc_size = layout->gc64 ? 8 : 4;
    memcpy(&old_base, saved_base, sizeof old_base);
    memcpy(&old_pc, saved_pc, pc_size);
    memcpy(saved_base, &base, sizeof base);
    memcpy(saved_pc, &pc, pc_size);
    stack_id stack = truth_of_thread(layout, thread, resumer);
    memcpy(saved_base, &old_base, sizeof old_base);
    memcpy(saved_pc, &old_pc, pc_size);
    return stack;
}
