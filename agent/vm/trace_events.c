#include "agent/vm/trace_events.h"

#include <errno.h>
#include <pthread.h>

#include "agent/vm/abort_event.h"
#include "agent/vm/perf_traces.h"

static const char HANDLERS[] = "_VMEVENTS";
static const char OUR_HANDLER[] = "ljprof.trace_handler";
static const char HOST_HANDLER[] = "ljprof.host_trace_handler";

enum {
    TRACE_EVENT = -0x69375cc8, /* the key that jit.attach makes of "trace" */
    /* vmevmask follows hookmask and dispatchmode. With all bits set, LuaJIT looks for handlers again. */
    EVENT_MASK_AFTER_HOOK_MASK = 2,
    EVENT_MASK_STALE = 0xff,
    PLAIN_C_FUNCTION = 1
};

static void handle(struct attachment *attachment, lua_State *state)
{
    const struct lua_api *api = &attachment->lua->api;
    const char *what = api->type(state, 1) == LUA_TSTRING ? api->tolstring(state, 1, NULL) : "";
    if (instrument_is_wanted(INSTRUMENT_JIT_EVENTS) && strcmp(what, "abort") == 0)
        abort_event_write(attachment, state);
    if (instrument_is_wanted(INSTRUMENTS_FOR_PERF) && strcmp(what, "stop") == 0)
        perf_traces_name_new(attachment, (uint32_t)api->tonumber(state, 2));
}

/* Returns the host's handler, or nil. */
static int on_trace_event(lua_State *state)
{
    const struct lua_api *api = &CALLING_LUA()->api;
    int saved_errno = errno;
    /* Writing perf's files must not make this a point where the host's thread can be cancelled. */
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    handle(api->touserdata(state, LUA_FIRST_UPVALUE), state);
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
    api->getfield(state, LUA_REGISTRYINDEX, HOST_HANDLER);
    return 1;
}

/* The host's handler is called from Lua, because in Tarantool a lua_call aborts the recording of a trace. */
static bool make_our_handler(const struct lua_api *api, lua_State *state)
{
    static const char source[] = "local ours = ... return function(...)"
                                 " local hosts = ours(...) if hosts then return hosts(...) end end";
    if (api->loadbuffer(state, source, sizeof source - 1, "=ljprof")) {
        api->settop(state, -2);
        return false;
    }
    api->pushvalue(state, -2);
    api->pushcclosure(state, on_trace_event, 1);
    api->call(state, 1, 1);
    api->setfield(state, LUA_REGISTRYINDEX, OUR_HANDLER);
    return true;
}

/* If the handler in place is not ours, it becomes the one that ours calls. */
static void take_handler_room(const struct lua_api *api, lua_State *state)
{
    int top = api->gettop(state);
    api->findtable(state, LUA_REGISTRYINDEX, HANDLERS, 1);
    api->getfield(state, LUA_REGISTRYINDEX, OUR_HANDLER);
    api->rawgeti(state, top + 1, TRACE_EVENT);
    if (!api->rawequal(state, -1, -2)) {
        api->setfield(state, LUA_REGISTRYINDEX, HOST_HANDLER);
        api->rawseti(state, top + 1, TRACE_EVENT);
    }
    api->settop(state, top);
}

static int attach(lua_State *state)
{
    const struct host_lua *lua = CALLING_LUA();
    const struct lua_api *api = &lua->api;
    bool detaches = api->type(state, 2) <= LUA_TNIL;
    int results = lua->jit_attach(state);
    api->getfield(state, LUA_REGISTRYINDEX, HOST_HANDLER);
    if (detaches && api->rawequal(state, 1, -1)) {
        api->pushnil(state);
        api->setfield(state, LUA_REGISTRYINDEX, HOST_HANDLER);
    }
    api->settop(state, -2);
    take_handler_room(api, state);
    return results;
}

static void replace_attach(struct host_lua *lua, lua_State *state)
{
    const struct lua_api *api = &lua->api;
    api->getfield(state, LUA_REGISTRYINDEX, "_LOADED");
    replace_with_member(api, state, "jit");
    replace_with_member(api, state, "attach");
    lua_CFunction present = api->tocfunction(state, -1);
    vm_address function = (vm_address)api->topointer(state, -1);
    api->settop(state, -2);
    if (!present || present == attach || (lua->jit_attach && present != lua->jit_attach))
        return;
    const uint8_t *builtin = vm_member(function, lua->layout->function.builtin_id);
    lua_CFunction *entry = vm_member(function, lua->layout->function.c_function);
    if (*builtin > PLAIN_C_FUNCTION && *entry == present) {
        lua->jit_attach = present;
        *entry = attach;
    }
}

void trace_events_install(struct attachment *attachment, lua_State *state)
{
    struct host_lua *lua = attachment->lua;
    const struct vm_layout *layout = lua->layout;
    if (!(layout->features & VM_FEATURE_TRACES) || layout->global.hook_mask == LAYOUT_ABSENT)
        return;
    if (!attachment->has_trace_handler && !make_our_handler(&lua->api, state))
        return;
    attachment->has_trace_handler = true;
    take_handler_room(&lua->api, state);
    replace_attach(lua, state);
    *(uint8_t *)vm_member(attachment->global, layout->global.hook_mask + EVENT_MASK_AFTER_HOOK_MASK) =
        EVENT_MASK_STALE;
    if (instrument_is_wanted(INSTRUMENTS_FOR_PERF))
        perf_traces_name_all(attachment);
}
