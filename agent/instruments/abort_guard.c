#include "agent/instruments/abort_guard.h"

#include <stdlib.h>

#include "agent/instruments/event_gate.h"

enum {
    /* A LuaJIT version ends in its commit time. This is 2024-01-01, which gives forks time to
     * merge the fix. */
    FIRST_SAFE_VERSION = 1704067200,
    EVENT_MASK_AFTER_HOOK_MASK = 2, /* vmevmask follows hookmask and dispatchmode */
    EVENT_MASK_STALE = 0xff
};

bool abort_guard_is_needed(const struct lua_api *api, lua_State *state)
{
    push_jit_member(api, state, "version");
    const char *version = api->type(state, -1) == LUA_TSTRING ? api->tolstring(state, -1, NULL) : "";
    const char *last_part = strrchr(version, '.');
    bool is_needed = !last_part || strtoll(last_part + 1, NULL, 10) < FIRST_SAFE_VERSION;
    api->settop(state, -2);
    return is_needed;
}

static int32_t event_mask_offset(const struct vm_layout *layout)
{
    return layout->global.hook_mask + EVENT_MASK_AFTER_HOOK_MASK;
}

void abort_guard_set(const struct attachment *attachment, bool is_on)
{
    const struct vm_layout *layout = attachment->lua->layout;
    vm_address *table = vm_member(attachment->global, layout->global.dispatch);
    vm_address *headers = table + layout->opcode.first_header;
    /* While calls are recorded or hooked, all headers lead to lj_vm_callhook. */
    vm_address call_hook = headers[VM_HEADER_IFUNCF];
    if (call_hook != headers[VM_HEADER_JFUNCF])
        return;
    vm_address gate = event_gate((unsigned)(attachment->lua - instrument_state.luas), layout,
                                 event_mask_offset(layout), call_hook);
    vm_address old = is_on ? call_hook : gate;
    /* Builtins follow the headers of C functions. */
    vm_address *entry = &headers[VM_HEADER_FUNCC];
    while (entry < table + layout->handler_count && *entry == old)
        *entry++ = is_on ? gate : call_hook;
}

bool abort_guard_is_stack_safe(const struct lua_api *api, lua_State *state, int own_levels)
{
    int level = own_levels;
    for (lua_Debug frame; api->getstack(state, level, &frame); level++)
        if (api->getinfo(state, "S", &frame) && strcmp(frame.what, "C") != 0)
            return true;
    /* Not even the recorded function is there:
     * this LuaJIT is so new that events have a thread of their own. */
    return level == own_levels;
}

void unmute_events(const struct attachment *attachment)
{
    *(uint8_t *)vm_member(attachment->global, event_mask_offset(attachment->lua->layout)) = EVENT_MASK_STALE;
}
