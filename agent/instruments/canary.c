#include "agent/instruments/canary.h"

#include "agent/instruments/allocator.h"
#include "agent/sampler/safe_point_request.h"

/* Pops the metatable. */
static void release(struct attachment *attachment, lua_State *state)
{
    const struct lua_api *api = &attachment->lua->api;
    api->newuserdata(state, 0);
    api->insert(state, -2);
    api->setmetatable(state, -2);
    api->settop(state, -2);
    attachment->has_canary = true;
}

static int finalize(lua_State *state)
{
    const struct host_lua *lua = CALLING_LUA();
    struct vm_entry *entry = vm_table_find(vm_global(lua, state));
    struct attachment *attachment = entry ? entry->attachment : NULL;
    if (!attachment)
        return 0;
    attachment->has_canary = false;
    /* lua_close runs finalizers too, in whatever phase it finds the collector. */
    const uint8_t *gc_state = vm_member(attachment->global, lua->layout->global.gc_state);
    if (*gc_state + 1 != GC_PHASE_FINALIZE)
        return 0;
    instruments_follow_session();
    if (entry->recording_key != recording_key())
        safe_point_request(lua, entry, state);
    if (instrument_is_wanted(INSTRUMENT_ALLOCATIONS))
        allocator_note_collection(attachment);
    if (instrument_is_wanted(INSTRUMENT_PRECISE | INSTRUMENT_ALLOCATIONS)) {
        lua->api.getmetatable(state, 1);
        release(attachment, state);
    }
    return 0;
}

void canary_release(struct attachment *attachment, lua_State *state)
{
    if (attachment->has_canary || attachment->lua->layout->global.gc_state == LAYOUT_ABSENT)
        return;
    push_finalizing_metatable(&attachment->lua->api, state, finalize);
    release(attachment, state);
}
