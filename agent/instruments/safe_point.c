#include "agent/instruments/safe_point.h"

#include <errno.h>

#include "agent/instruments/allocator.h"
#include "agent/instruments/attach.h"
#include "agent/instruments/canary.h"
#include "agent/instruments/new_vm.h"
#include "agent/instruments/precise.h"
#include "agent/instruments/trace_events.h"
#include "agent/sampler/safe_point_request.h"

/* The instruments that need none of the VM's libraries. */
static void adjust_early_instruments(struct attachment *attachment, lua_State *state)
{
    if (instrument_is_wanted(INSTRUMENT_PRECISE | INSTRUMENT_ALLOCATIONS))
        canary_release(attachment, state);
    if (instrument_is_wanted(INSTRUMENT_PRECISE))
        precise_install(attachment, state);
    else
        precise_remove(attachment, state);
    if (instrument_is_wanted(INSTRUMENT_ALLOCATIONS))
        allocator_install(attachment, state);
    else
        allocator_remove(attachment);
}

static int visit_new(lua_State *state)
{
    struct attachment *attachment = attachment_push(CALLING_LUA(), state);
    if (attachment)
        adjust_early_instruments(attachment, state);
    return 0;
}

static int visit(lua_State *state)
{
    struct attachment *attachment = attachment_push(CALLING_LUA(), state);
    if (attachment && instrument_is_wanted(INSTRUMENTS_ON_TRACE_EVENTS))
        trace_events_install(attachment, state);
    if (attachment)
        adjust_early_instruments(attachment, state);
    return 0;
}

/* The call fails if the VM is out of memory. The next sample then requests another visit. */
static bool call_protected(const struct host_lua *lua, lua_State *state, lua_CFunction function)
{
    int saved_errno = errno;
    bool failed = lua->api.cpcall(state, function, NULL);
    if (failed)
        lua->api.settop(state, -2);
    errno = saved_errno;
    return !failed;
}

void safe_point_visit(struct host_lua *lua, lua_State *state)
{
    uint32_t key = recording_key();
    vm_address global = vm_global(lua, state);
    if (instrument_is_wanted(INSTRUMENTS_IN_EVERY_VM))
        new_vm_watch(lua, safe_point_visit_new);
    else if (!vm_table_find(global))
        return;
    struct vm_entry *entry = call_protected(lua, state, visit) ? vm_table_find(global) : NULL;
    if (entry)
        entry->recording_key = key;
}

void safe_point_visit_new(struct host_lua *lua, lua_State *state)
{
    if (!instrument_is_wanted(INSTRUMENTS_ON_TRACE_EVENTS)) {
        safe_point_visit(lua, state);
    } else if (call_protected(lua, state, visit_new)) {
        struct vm_entry *entry = vm_table_find(vm_global(lua, state));
        if (entry)
            safe_point_request(lua, entry, state);
    }
}

void safe_point_hook(lua_State *state, lua_Debug *event)
{
    struct host_lua *lua = CALLING_LUA();
    const struct vm_entry *entry = vm_table_find(vm_global(lua, state));
    struct saved_hook host_hook = entry ? entry->host_hook : (struct saved_hook){0};
    bool is_ours = event->event == LUA_HOOKCOUNT;
    if (is_ours) {
        /* If the host has since set its own hook, which chains to ours, leave the host's in place. */
        if (lua->api.gethook(state) == safe_point_hook)
            lua->api.sethook(state, host_hook.function, host_hook.mask, host_hook.count);
        safe_point_visit(lua, state);
    }
    bool counts_every_bytecode = (host_hook.mask & LUA_MASKCOUNT) && host_hook.count == 1;
    if (host_hook.function && (!is_ours || counts_every_bytecode))
        host_hook.function(state, event);
}
