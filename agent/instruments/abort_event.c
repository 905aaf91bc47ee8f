#include "agent/instruments/abort_event.h"

#include "agent/sampler/sampling.h"
#include "contract/record_trace.h"
#include "inspect/encode/aborts.h"

enum argument {
    ARGUMENT_FUNCTION = 3,
    ARGUMENT_POSITION,
    ARGUMENT_ERROR,
    ARGUMENT_DETAIL
};

static vm_address function_argument(const struct host_lua *lua, lua_State *state, enum argument index)
{
    bool is_function = lua->api.type(state, (int)index) == LUA_TFUNCTION;
    return is_function ? (vm_address)lua->api.topointer(state, (int)index) : 0;
}

static uint8_t builtin_id(const struct vm_layout *layout, vm_address function)
{
    return *(const uint8_t *)vm_member(function, layout->function.builtin_id);
}

/* Returns 0 unless `function` is a Lua function. */
static vm_address prototype_of(const struct vm_layout *layout, vm_address function)
{
    if (!function || builtin_id(layout, function))
        return 0;
    return member(vm_reference(layout, function, layout->function.bytecode), -layout->prototype.size);
}

static void describe_error(const struct host_lua *lua, lua_State *state, struct record_abort *record)
{
    const struct lua_api *api = &lua->api;
    vm_address builtin = function_argument(lua, state, ARGUMENT_DETAIL);
    record->error = UINT32_MAX;
    if (api->type(state, ARGUMENT_ERROR) == LUA_TNUMBER)
        record->error = (uint32_t)api->tonumber(state, ARGUMENT_ERROR);
    if (builtin) {
        record->detail_kind = ABORT_DETAIL_BUILTIN;
        record->detail = builtin_id(lua->layout, builtin);
    } else if (api->type(state, ARGUMENT_DETAIL) == LUA_TNUMBER) {
        record->detail_kind = ABORT_DETAIL_NUMBER;
        record->detail = (uint32_t)api->tonumber(state, ARGUMENT_DETAIL);
    }
}

/* A stitched trace has no parent. Its exit field holds the number of the trace that it continues. */
static void describe_parent(const struct vm_layout *layout, vm_address jit, struct record_abort *record)
{
    uint16_t parent = *(const uint16_t *)vm_member(jit, layout->jit.parent);
    uint16_t exit = *(const uint16_t *)vm_member(jit, layout->jit.exit);
    record->parent = parent ? parent : exit;
    record->exit = parent ? exit : (uint16_t)TRACE_NO_EXIT;
}

void abort_event_write(const struct attachment *attachment, lua_State *state)
{
    const struct host_lua *lua = attachment->lua;
    const struct vm_layout *layout = lua->layout;
    vm_address jit = member(attachment->global, layout->global.jit);
    vm_address trace = member(jit, layout->jit.current);
    vm_address start = vm_reference(layout, trace, layout->trace.start_prototype);
    vm_address start_pc = vm_reference(layout, trace, layout->trace.start_pc);
    /* The start PC is not set yet if trace recording fails at once. */
    if (!start_pc)
        start_pc = *(const vm_address *)vm_member(jit, layout->jit.pc);
    struct record_abort record = {
        .time = monotonic_now(),
        .global = attachment->global,
        .start_position = (uint32_t)((start_pc - member(start, layout->prototype.size)) / sizeof(uint32_t)),
        .stop_position = (uint32_t)(int64_t)lua->api.tonumber(state, ARGUMENT_POSITION),
    };
    describe_error(lua, state, &record);
    describe_parent(layout, jit, &record);
    vm_address stop = prototype_of(layout, function_argument(lua, state, ARGUMENT_FUNCTION));

    struct agent_thread *thread = agent_thread_enter();
    if (!thread)
        return;
    bool is_written = write_abort(&thread->work->writer, lua->build, start, stop, record);
    agent_thread_leave(thread);
    if (!is_written)
        note_problem(PROBLEM_EVENTS_LOST);
}
