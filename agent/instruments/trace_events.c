#include "agent/instruments/trace_events.h"

#include <errno.h>
#include <pthread.h>

#include "agent/instruments/abort_event.h"
#include "agent/instruments/abort_guard.h"
#include "agent/instruments/perf_traces.h"
#include "contract/record_abort.h"

static const char HANDLERS[] = "_VMEVENTS";

enum {
    HANDLER_LEVELS = 2, /* on_event, and the Lua function around it */
    PLAIN_C_FUNCTION = 1
};

struct event {
    int key;                  /* jit.attach's hash of the event name */
    const char *ours, *hosts; /* the handlers' names in the registry */
    const char *wrapper;      /* calls the host's from Lua: in Tarantool, lua_call aborts a trace */
};

#define WRAPPER(pass_on)                                                                                     \
    "local ours = ... return function(...) local hosts = ours(...) if hosts then " pass_on " end end"

static const struct event trace_event = {
    .key = -0x69375cc8,
    .ours = "ljprof.trace_handler",
    .hosts = "ljprof.host_trace_handler",
    .wrapper = WRAPPER("return hosts(...)"),
};

/* Builtins that the host's handler calls also go through the abort guard's gate, so our handler runs last. */
static const struct event record_event = {
    .key = -0x6bda0588,
    .ours = "ljprof.record_handler",
    .hosts = "ljprof.host_record_handler",
    .wrapper = WRAPPER("hosts(...) ours(...)"),
};

static void handle_trace(struct attachment *attachment, lua_State *state)
{
    const struct lua_api *api = &attachment->lua->api;
    const char *what = api->type(state, 1) == LUA_TSTRING ? api->tolstring(state, 1, NULL) : "";
    if (instrument_is_wanted(INSTRUMENT_JIT_EVENTS) && strcmp(what, "abort") == 0)
        abort_event_write(attachment, state);
    if (instrument_is_wanted(INSTRUMENTS_FOR_PERF) && strcmp(what, "stop") == 0)
        perf_traces_name_new(attachment, (uint32_t)api->tonumber(state, 2));
}

/* Pushes the table of handlers, our handler and the installed one. Returns whether ours is installed. */
static bool push_handlers(const struct lua_api *api, lua_State *state, const struct event *event)
{
    api->findtable(state, LUA_REGISTRYINDEX, HANDLERS, 1);
    api->getfield(state, LUA_REGISTRYINDEX, event->ours);
    api->rawgeti(state, -2, event->key);
    return api->rawequal(state, -1, -2);
}

/* A host with its own trace handler must get every event, and risks LuaJIT's crash with or without us. */
static bool is_only_listener(const struct lua_api *api, lua_State *state)
{
    int top = api->gettop(state);
    bool is_in_place = push_handlers(api, state, &trace_event);
    api->getfield(state, LUA_REGISTRYINDEX, trace_event.hosts);
    bool is_only = is_in_place && api->type(state, -1) == LUA_TNIL;
    api->settop(state, top);
    return is_only;
}

/* Returns whether the guard is on. */
static bool adjust_guard(const struct attachment *attachment, lua_State *state)
{
    bool is_on = attachment->has_record_handler && is_only_listener(&attachment->lua->api, state);
    abort_guard_set(attachment, is_on);
    return is_on;
}

static void name_unheard_trace(struct attachment *attachment)
{
    if (attachment->unheard_trace && instrument_is_wanted(INSTRUMENTS_FOR_PERF))
        perf_traces_name_new(attachment, attachment->unheard_trace);
    attachment->unheard_trace = 0;
}

static void handle_record(struct attachment *attachment, lua_State *state)
{
    const struct lua_api *api = &attachment->lua->api;
    name_unheard_trace(attachment);
    if (!adjust_guard(attachment, state) || abort_guard_is_stack_safe(api, state, HANDLER_LEVELS)) {
        unmute_events(attachment);
    } else if (instrument_is_wanted(INSTRUMENTS_FOR_PERF)) {
        attachment->unheard_trace = (uint32_t)api->tonumber(state, 1);
        /* There may be no further event, so make the next sample request a visit. */
        struct vm_entry *entry = vm_table_find(attachment->global);
        if (entry)
            entry->recording_key = 0;
    }
}

/* Returns the host's handler, or nil. */
static int on_event(lua_State *state)
{
    const struct lua_api *api = &CALLING_LUA()->api;
    bool is_trace_event = api->tonumber(state, LUA_FIRST_UPVALUE - 1) == trace_event.key;
    int saved_errno = errno;
    /* Writing perf's files must not make this a point where the host's thread can be cancelled. */
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    (is_trace_event ? handle_trace : handle_record)(api->touserdata(state, LUA_FIRST_UPVALUE), state);
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
    api->getfield(state, LUA_REGISTRYINDEX, is_trace_event ? trace_event.hosts : record_event.hosts);
    return 1;
}

static bool make_our_handler(const struct lua_api *api, lua_State *state, const struct event *event)
{
    if (api->loadbuffer(state, event->wrapper, strlen(event->wrapper), EVENT_HANDLER_CHUNK)) {
        api->settop(state, -2);
        return false;
    }
    api->pushvalue(state, -2);
    api->pushnumber(state, event->key);
    api->pushcclosure(state, on_event, 2);
    api->call(state, 1, 1);
    api->setfield(state, LUA_REGISTRYINDEX, event->ours);
    return true;
}

/* Installs our handler. If another one was installed, ours forwards to it. */
static void take_handler_room(const struct lua_api *api, lua_State *state, const struct event *event)
{
    int top = api->gettop(state);
    if (!push_handlers(api, state, event)) {
        api->setfield(state, LUA_REGISTRYINDEX, event->hosts);
        api->rawseti(state, top + 1, event->key);
    }
    api->settop(state, top);
}

static void take_handler_rooms(const struct attachment *attachment, lua_State *state)
{
    if (attachment->has_record_handler)
        take_handler_room(&attachment->lua->api, state, &record_event);
    take_handler_room(&attachment->lua->api, state, &trace_event);
    adjust_guard(attachment, state);
    unmute_events(attachment);
}

static void forget_if_first_argument(const struct lua_api *api, lua_State *state, const struct event *event)
{
    api->getfield(state, LUA_REGISTRYINDEX, event->hosts);
    if (api->rawequal(state, 1, -1)) {
        api->pushnil(state);
        api->setfield(state, LUA_REGISTRYINDEX, event->hosts);
    }
    api->settop(state, -2);
}

static int attach(lua_State *state)
{
    const struct host_lua *lua = CALLING_LUA();
    bool detaches = lua->api.type(state, 2) <= LUA_TNIL;
    int results = lua->jit_attach(state);
    if (detaches) {
        forget_if_first_argument(&lua->api, state, &trace_event);
        forget_if_first_argument(&lua->api, state, &record_event);
    }
    const struct vm_entry *entry = vm_table_find(vm_global(lua, state));
    if (entry && entry->attachment)
        take_handler_rooms(entry->attachment, state);
    return results;
}

static void replace_attach(struct host_lua *lua, lua_State *state)
{
    const struct lua_api *api = &lua->api;
    push_jit_member(api, state, "attach");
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

static bool make_our_handlers(struct attachment *attachment, lua_State *state)
{
    const struct lua_api *api = &attachment->lua->api;
    bool needs_guard = abort_guard_is_needed(api, state);
    if (!make_our_handler(api, state, &trace_event) ||
        (needs_guard && !make_our_handler(api, state, &record_event)))
        return false;
    attachment->has_trace_handler = true;
    attachment->has_record_handler = needs_guard;
    return true;
}

void trace_events_install(struct attachment *attachment, lua_State *state)
{
    const struct vm_layout *layout = attachment->lua->layout;
    if (!(layout->features & VM_FEATURE_TRACES) || layout->global.hook_mask == LAYOUT_ABSENT)
        return;
    if (!attachment->has_trace_handler && !make_our_handlers(attachment, state))
        return;
    take_handler_rooms(attachment, state);
    replace_attach(attachment->lua, state);
    name_unheard_trace(attachment);
    if (instrument_is_wanted(INSTRUMENTS_FOR_PERF))
        perf_traces_name_all(attachment);
}
