#include "agent/sampler/safe_point_request.h"

#include "agent/state/process.h"
#include "inspect/luajit/object.h"
#include "inspect/luajit/value.h"

void safe_point_request(const struct host_lua *lua, struct vm_entry *entry, lua_State *state)
{
    const struct lua_api *api = &lua->api;
    lua_Hook present = api->gethook(state);
    if (present == lua->safe_point_hook)
        return;
    entry->host_hook = (struct saved_hook){present, api->gethookmask(state), api->gethookcount(state)};
    api->sethook(state, lua->safe_point_hook, entry->host_hook.mask | LUA_MASKCOUNT, 1);
}

/* The interrupted code must not be changing the hooks or the dispatch table itself. Code that is called from
 * a trace never does. */
static bool may_set_hook(const struct stack *stack, struct reader *reader, const struct vm_layout *layout)
{
    bool runs_lua = stack->state == VM_STATE_TRACE || stack->state == VM_STATE_INTERPRETER ||
                    stack->state == VM_STATE_BUILTIN;
    bool may_be_helper = runs_lua || stack->state == VM_STATE_GC || stack->state == VM_STATE_C;
    bool is_under_trace = may_be_helper && stack->in_trace;
    return ((runs_lua && stack->in_vm_code) || is_under_trace) && layout->global.hook_mask != LAYOUT_ABSENT &&
           !(read_u8(reader, member(stack->global, layout->global.hook_mask)) & HOOK_ACTIVE);
}

/* Setting a hook restarts the count, so a count event that is due but not yet delivered would be lost. The
 * counting code comes after the interpreter's last bytecode handler. */
static bool may_owe_count_event(const struct host_lua *lua, lua_State *state, vm_address pc)
{
    const struct vm_layout *layout = lua->layout;
    uint64_t offset = pc - lua->build->interpreter_start;
    uint32_t last_handler = layout->handlers[handler_before(layout, layout->interpreter_size)];
    return (lua->api.gethookmask(state) & LUA_MASKCOUNT) && offset > last_handler &&
           offset < layout->interpreter_size;
}

void safe_point_request_if_needed(const struct stack *stack, vm_address pc, struct reader *reader)
{
    if (!instrument_is_wanted(INSTRUMENTS_IN_EVERY_VM) || !stack->global)
        return;
    const struct host_lua *lua = host_lua_of(stack->build);
    if (!lua)
        note_problem(PROBLEM_NO_LUA_API);
    if (!lua || !may_set_hook(stack, reader, lua->layout))
        return;
    struct vm_entry *entry = vm_table_add(stack->global);
    lua_State *main_thread = (lua_State *)member(stack->global, -lua->layout->thread.size);
    if (entry && entry->recording_key != recording_key() && !may_owe_count_event(lua, main_thread, pc))
        safe_point_request(lua, entry, main_thread);
}
