#include "agent/instruments/attach.h"

#include "agent/instruments/allocator.h"
#include "agent/instruments/zones.h"

static const char REGISTRY_KEY[] = "ljprof.attachment";

static int finalize(lua_State *state)
{
    struct attachment *attachment = CALLING_LUA()->api.touserdata(state, 1);
    struct vm_entry *entry = vm_table_find(attachment->global);
    if (entry && entry->attachment == attachment)
        vm_table_remove(entry);
    attachment->is_closed = true;
    allocator_close(attachment, state);
    zone_table_deinit(&attachment->zones);
    return 0;
}

struct attachment *attachment_push(struct host_lua *lua, lua_State *state)
{
    const struct lua_api *api = &lua->api;
    api->getfield(state, LUA_REGISTRYINDEX, REGISTRY_KEY);
    struct attachment *attachment = api->touserdata(state, -1);
    if (!attachment) {
        api->settop(state, -2);
        attachment = api->newuserdata(state, sizeof *attachment);
        *attachment = (struct attachment){.lua = lua, .global = vm_global(lua, state)};
        zone_table_init(&attachment->zones, lua->build, attachment->global);
        push_finalizing_metatable(api, state, finalize);
        api->setmetatable(state, -2);
        api->pushvalue(state, -1);
        api->setfield(state, LUA_REGISTRYINDEX, REGISTRY_KEY);
    }
    struct vm_entry *entry = attachment->is_closed ? NULL : vm_table_add(attachment->global);
    if (!entry)
        return NULL;
    entry->attachment = attachment;
    vm_table_set_zones(entry, &attachment->zones);
    return attachment;
}
