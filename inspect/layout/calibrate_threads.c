/* Checks lua_State, the C frame and the parts of global_State that a walk starts from. */
#include "contract/vm_state.h"
#include "inspect/arch/vm_frames.h"
#include "inspect/layout/scratch.h"

static const char script[] = "observe(1)\n"
                             "string.gsub('x', '.', function() observe(1, 2, 3) end)\n"
                             "debug.sethook(print, '', 1e9)\n"
                             "suspended = coroutine.create(function() observe(1, 2) coroutine.yield() end)\n"
                             "coroutine.resume(suspended)\n"
                             "debug.sethook()\n";

enum {
    OUTERMOST,
    NESTED,
    IN_COROUTINE,
    STATUS_YIELDED = 1,
    HOOK_COUNT = 8,
};

static bool stack_is_sound(const struct scratch *scratch, const struct sighting *sighting, uint64_t arguments)
{
    const struct vm_layout *layout = scratch->layout;
    vm_address copy = (uintptr_t)sighting->thread_copy;
    vm_address base = peek(copy, layout->thread.base, 8);
    vm_address bottom = peek_reference(scratch, copy, layout->thread.stack);
    vm_address limit = peek_reference(scratch, copy, layout->thread.max_stack);
    return peek(copy, layout->thread.top, 8) == base + 8 * arguments && bottom < base && base < limit &&
           limit - bottom < MAX_STATE_SIZE && peek_value(scratch, bottom, 0) == sighting->thread;
}

static void check_thread(struct scratch *scratch)
{
    struct vm_layout *layout = scratch->layout;
    vm_address main_thread = (uintptr_t)scratch->main_thread;
    vm_address suspended = scratch_object(scratch, "suspended");
    vm_address globals = scratch_object(scratch, "_G");
    if (confirm(scratch, &layout->thread.global, scratch->global - main_thread < MAX_OBJECT_SIZE))
        layout->thread.size = (int32_t)(scratch->global - main_thread);
    settle(scratch, &layout->object.type, 1, SEEN(main_thread, OBJECT_THREAD), SEEN(globals, OBJECT_TABLE));
    settle_within(scratch, &layout->thread.status, 1, layout->thread.size, SEEN(main_thread, 0),
                  SEEN(suspended, STATUS_YIELDED));
    settle_within(scratch, &layout->thread.environment, reference_size(layout), layout->thread.size,
                  SEEN(main_thread, globals), SEEN(suspended, globals));
    confirm(scratch, &layout->thread.base,
            stack_is_sound(scratch, &scratch->sightings[NESTED], 3) &&
                stack_is_sound(scratch, &scratch->sightings[IN_COROUTINE], 2));
}

static void check_c_frame(struct scratch *scratch)
{
    struct vm_layout *layout = scratch->layout;
    const struct lua_module *module = scratch->survey->module;
    const struct sighting *seen = scratch->sightings;
    vm_address outermost = peek((uintptr_t)seen[OUTERMOST].thread_copy, layout->thread.c_frame, 8);
    vm_address return_address = return_address_at(
        &scratch->reader, member((uintptr_t)seen[OUTERMOST].c_frame_copy, c_frame_return_offset(layout)));
    confirm(scratch, &layout->c_frame.size,
            return_address >= module->image.start && return_address < module->image.end);
    settle_within(scratch, &layout->c_frame.thread, reference_size(layout), layout->c_frame.size,
                  SEEN(seen[NESTED].c_frame_copy, seen[NESTED].thread),
                  SEEN(seen[IN_COROUTINE].c_frame_copy, seen[IN_COROUTINE].thread));
    settle_within(scratch, &layout->c_frame.previous, 8, layout->c_frame.size,
                  SEEN(seen[OUTERMOST].c_frame_copy, 0), SEEN(seen[NESTED].c_frame_copy, outermost));
}

static void check_global_state(struct scratch *scratch)
{
    struct vm_layout *layout = scratch->layout;
    const struct sighting *in_main = &scratch->sightings[OUTERMOST];
    const struct sighting *in_coroutine = &scratch->sightings[IN_COROUTINE];
    int32_t size = layout->global.dispatch;
    settle_within(scratch, &layout->global.main_thread, reference_size(layout), size,
                  SEEN(in_main->state_copy, in_main->thread),
                  SEEN(in_coroutine->state_copy, in_main->thread));
    settle_within(scratch, &layout->global.current_thread, reference_size(layout), size,
                  SEEN(in_main->state_copy, in_main->thread),
                  SEEN(in_coroutine->state_copy, in_coroutine->thread));
    settle_within(scratch, &layout->global.hook_mask, 1, size, SEEN(in_main->state_copy, 0),
                  SEEN(in_coroutine->state_copy, HOOK_COUNT));
    uint32_t state = ~(uint32_t)peek((uintptr_t)in_main->state_copy, layout->global.vm_state, 4);
    confirm(scratch, &layout->global.vm_state, state < VM_MAX_STATES && layout->states[state] == VM_STATE_C);
}

void calibrate_threads(struct scratch *scratch)
{
    scratch_run(scratch, "=threads", script);
    check_thread(scratch);
    check_c_frame(scratch);
    check_global_state(scratch);
}
