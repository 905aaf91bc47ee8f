#include "symbolize/vm/thread_frames.h"

struct thread_frames thread_frames_from(struct reader *reader, const struct vm_layout *layout,
                                        vm_address thread, vm_address stack, vm_address base)
{
    return (struct thread_frames){.reader = reader,
                                  .layout = layout,
                                  .thread = thread,
                                  .bottom = member(stack, function_slot_distance(layout)),
                                  .position = lua_frame_at(reader, layout, base)};
}

static enum lua_step step_outward(struct thread_frames *frames)
{
    if (!frames->has_begun) {
        frames->has_begun = true;
        return LUA_STEP_TO_C;
    }
    vm_address base = frames->position.base;
    enum lua_step step = lua_frame_step(frames->reader, frames->layout, &frames->position);
    if (step == LUA_STEP_TO_C)
        frames->position = lua_frame_at(frames->reader, frames->layout, frames->position.base);
    return frames->position.base < base && frames->position.base >= frames->bottom ? step : LUA_STEP_FAILED;
}

bool thread_frames_next(struct thread_frames *frames, struct frame *out)
{
    for (;;) {
        enum lua_step step = step_outward(frames);
        if (step == LUA_STEP_TO_C && frames->position.base == frames->bottom)
            return false;
        if (step == LUA_STEP_FAILED)
            break;
        if (step == LUA_STEP_TO_VARARG || step == LUA_STEP_TO_REPLACED ||
            untag(frames->position.function) == frames->thread)
            continue;
        if (!lua_frame_describe(frames->reader, frames->layout, &frames->position, out) ||
            (step == LUA_STEP_TO_CALLER && out->position == POSITION_UNKNOWN))
            break;
        return true;
    }
    frames->is_broken = true;
    return false;
}
