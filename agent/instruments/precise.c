#include "agent/instruments/precise.h"

enum {
    PROFILE_FUNCTIONS = 'f',
    LUAJIT_MODE_FLUSH_ALL = 0x200
};

static void *jit_member(const struct attachment *attachment, int32_t offset)
{
    return vm_member(member(attachment->global, attachment->lua->layout->global.jit), offset);
}

static void set_profile_mode(struct attachment *attachment, lua_State *state, int from, int to)
{
    const struct vm_layout *layout = attachment->lua->layout;
    int *mode = jit_member(attachment, layout->jit.profile_mode);
    if (*mode != from) /* done already, or the host runs jit.p */
        return;
    if (*(const uint32_t *)jit_member(attachment, layout->jit.trace_capacity))
        attachment->lua->api.setmode(state, 0, LUAJIT_MODE_FLUSH_ALL);
    *mode = to;
    attachment->is_precise = to != 0;
}

void precise_install(struct attachment *attachment, lua_State *state)
{
    if (attachment->lua->layout->features & VM_FEATURE_PRECISE)
        set_profile_mode(attachment, state, 0, PROFILE_FUNCTIONS);
}

void precise_remove(struct attachment *attachment, lua_State *state)
{
    if (attachment->is_precise)
        set_profile_mode(attachment, state, PROFILE_FUNCTIONS, 0);
    attachment->is_precise = false;
}
