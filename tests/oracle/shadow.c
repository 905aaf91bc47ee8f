#include "tests/oracle/shadow.h"

#include "inspect/unwind/arch/frame.h"

enum {
    MAX_CALLS = 4096
};

static struct shadow_call calls[MAX_CALLS];
static uint32_t count;

void shadow_push(struct shadow_call call)
{
    if (count == MAX_CALLS)
        give_up("the native stack is too deep");
    calls[count++] = call;
}

static vm_address return_address_in(vm_address slot)
{
    return without_signature(*(const vm_address *)slot);
}

void shadow_note_slot(vm_address slot)
{
    if (count && return_address_in(slot) == calls[count - 1].return_address)
        calls[count - 1].slot = slot;
}

uint32_t shadow_pop(vm_address lowest_level, struct shadow_call *outermost)
{
    uint32_t popped = 0;
    for (; count && calls[count - 1].level < lowest_level; popped++)
        *outermost = calls[--count];
    return popped;
}

stack_id shadow_resumer(const lua_State *thread)
{
    for (uint32_t i = count; i-- > 0 && calls[i].thread;)
        if (calls[i].thread != thread)
            return calls[i].stack;
    return 0;
}

static bool is_lua_level(const struct frame *frame)
{
    return frame->kind == FRAME_LUA || frame->kind == FRAME_BUILTIN || frame->kind == FRAME_C_FUNCTION;
}

/* A call that Lua code has run inside must have just the Lua frames outside it that were there when it was
 * made, unless an error has taken them. */
static bool is_in_place(const struct shadow_call *call, uint32_t lua_frames_outside, const struct step *step,
                        uint64_t checkpoint_number)
{
    return !call->thread || call->follows_trace || call->checkpoint_number == checkpoint_number ||
           stack_top(call->stack)->depth == lua_frames_outside ||
           (step->is_unwinding && stack_top(call->stack)->depth > lua_frames_outside);
}

/* The unwinder lands by overwriting a return address with the catcher's. The calls in between are then gone.
 * Returns the index after that call's, or 0. */
static uint32_t first_call_after_landing(void)
{
    for (uint32_t i = count; i-- > 0 && calls[i].thread;)
        if (calls[i].slot && return_address_in(calls[i].slot) != calls[i].return_address)
            return i + 1;
    return 0;
}

static uint32_t next_native_call(uint32_t index)
{
    while (index < count && calls[index].caller_area != AREA_NATIVE)
        index++;
    return index;
}

uint32_t shadow_check(const struct stack *stack, const struct step *step, uint64_t checkpoint_number)
{
    uint32_t next = next_native_call(0), natives = 0, lua_frames = stack->dropped;
    uint32_t landing = step->is_unwinding ? first_call_after_landing() : 0;
    bool lacks_leaf = step->area == AREA_NATIVE;
    for (uint32_t i = stack->count; i-- > 0;) {
        const struct frame *frame = &stack->frames[i];
        lua_frames += is_lua_level(frame);
        if (frame->kind != FRAME_NATIVE)
            continue;
        natives++;
        if (next < landing && frame->address != calls[next].return_address - 1)
            next = next_native_call(landing);
        if (next == count && lacks_leaf && frame->address == step->pc)
            lacks_leaf = false;
        else if (next == count || frame->address != calls[next].return_address - 1 ||
                 !is_in_place(&calls[next], lua_frames, step, checkpoint_number))
            return natives;
        else
            next = next_native_call(next + 1);
    }
    return next < count || lacks_leaf ? natives + 1 : 0;
}
