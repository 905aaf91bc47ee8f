/* Checks tables, upvalues, the collector and the builtins' names. */
#include <stdio.h>

#include "inspect/layout/scratch.h"

static const char tables_script[] =
    "small = setmetatable({_G, _G, a = _G, b = _G}, string)\n"
    "large = setmetatable({_G, _G, _G, _G, _G, a = 1, b = 1, c = 1, d = 1, e = 1},"
    " table)\n"
    "local one, other = small, large\n"
    "function closure() return one, other end\n";

/* Looks a global up as LuaJIT does. */
static bool finds_global(struct scratch *scratch, const char *name)
{
    const struct vm_layout *layout = scratch->layout;
    vm_address globals = scratch_object(scratch, "_G");
    vm_address key = scratch_object(scratch, "'%s'", name);
    uint64_t mask = peek(globals, layout->table.hash_mask, 4);
    vm_address node = peek_reference(scratch, globals, layout->table.nodes) +
                      (peek(key, layout->string.id, 4) & mask) * (uint64_t)layout->table.node_size;
    for (uint64_t steps = 0; node && steps <= mask; steps++) {
        if (peek_value(scratch, node, layout->table.node_key) == key)
            return peek_value(scratch, node, 0) == scratch_object(scratch, "%s", name);
        node = peek_reference(scratch, node, layout->table.node_next);
    }
    return false;
}

static void check_tables(struct scratch *scratch, vm_address small, vm_address large)
{
    static const char *const names[] = {"string", "table", "math", "small", "large", "closure", "observe"};
    struct vm_layout *layout = scratch->layout;
    vm_address globals = scratch_object(scratch, "_G");
    settle(scratch, &layout->table.metatable, reference_size(layout),
           SEEN(small, scratch_object(scratch, "string")), SEEN(large, scratch_object(scratch, "table")));
    /* An array part also has a slot 0. */
    settle(scratch, &layout->table.array_size, 4, SEEN(small, 3), SEEN(large, 6));
    confirm(scratch, &layout->table.array,
            peek_value(scratch, peek_reference(scratch, small, layout->table.array), 2 * 8) == globals &&
                peek_value(scratch, peek_reference(scratch, large, layout->table.array), 5 * 8) == globals);
    if (!settle(scratch, &layout->table.hash_mask, 4, SEEN(small, 1), SEEN(large, 7)))
        return;
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        confirm(scratch, &layout->table.nodes, finds_global(scratch, names[i]));
}

static vm_address upvalue_of(struct scratch *scratch, vm_address closure, int32_t index)
{
    const struct vm_layout *layout = scratch->layout;
    vm_address upvalue =
        peek_reference(scratch, closure, layout->function.upvalues + index * reference_size(layout));
    return peek_value(scratch, peek_reference(scratch, upvalue, layout->upvalue.value), 0);
}

static void check_registry(struct scratch *scratch)
{
    struct vm_layout *layout = scratch->layout;
    vm_address registry = (uintptr_t)scratch->api.lua_topointer(scratch->main_thread, LUA_REGISTRY_INDEX);
    struct observation seen = SEEN(scratch->global, value_of_object(layout, registry, OBJECT_TABLE));
    settle_within(scratch, &layout->global.registry, 8, layout->global.dispatch, seen, seen);
}

void calibrate_heap(struct scratch *scratch)
{
    scratch_run(scratch, "=tables", tables_script);
    vm_address small = scratch_object(scratch, "small");
    vm_address large = scratch_object(scratch, "large");
    vm_address closure = scratch_object(scratch, "closure");
    check_registry(scratch);
    check_tables(scratch, small, large);
    confirm(scratch, &scratch->layout->upvalue.value,
            upvalue_of(scratch, closure, 0) == small && upvalue_of(scratch, closure, 1) == large);
}

void calibrate_collector(struct scratch *scratch)
{
    enum {
        PAUSE,
        PROPAGATE
    };
    struct vm_layout *layout = scratch->layout;
    const struct sighting *seen = scratch->sightings;
    scratch_run(scratch, "=collector",
                "collectgarbage() older = {} observe()\n"
                "collectgarbage('setstepmul', 1) collectgarbage('step') collectgarbage('stop')\n"
                "newer = {} observe()\n");
    int32_t size = layout->global.dispatch;
    settle_within(scratch, &layout->global.gc_state, 1, size, SEEN(seen[0].state_copy, PAUSE),
                  SEEN(seen[1].state_copy, PROPAGATE));
    settle_within(scratch, &layout->global.gc_root, reference_size(layout), size,
                  SEEN(seen[0].state_copy, scratch_object(scratch, "older")),
                  SEEN(seen[1].state_copy, scratch_object(scratch, "newer")));
}

/* note(name, function) names a builtin that has no name yet. */
static int note(lua_State *thread)
{
    struct scratch *scratch = scratch_current();
    struct vm_description *description = scratch->survey->description;
    vm_address function = (uintptr_t)scratch->api.lua_topointer(thread, 2);
    uint64_t id = peek(function, scratch->layout->function.builtin_id, 1);
    if (id > 1 && !description->builtin_names[id][0])
        (void)snprintf(description->builtin_names[id], sizeof *description->builtin_names, "%s",
                       scratch->api.lua_tolstring(thread, 1, NULL));
    return 0;
}

/* For what forks add: libraries of their own, and builtins that are modules, as table.nkeys is. */
static const char builtins_script[] =
    "local function visit(name, value, depth)\n"
    "  if type(value) == 'function' then note(name, value) end\n"
    "  if type(value) ~= 'table' or depth == 0 then return end\n"
    "  for key, member in pairs(value) do visit(name .. '.' .. tostring(key), member, depth - 1) end\n"
    "end\n"
    "for name in pairs(package.preload) do\n"
    "  if name:find('^table%.') or name:find('^thread%.') then require(name) end\n"
    "end\n"
    "for name, value in pairs(package.loaded) do\n"
    "  if name ~= '_G' and name ~= 'package' then visit(name, value, 2) end\n"
    "end\n";

void calibrate_builtins(struct scratch *scratch)
{
    static const struct {
        const char *name, *expression;
    } samples[] = {{"ipairs_aux", "ipairs(_G)"},
                   {"coroutine.wrap_aux", "coroutine.wrap(first)"},
                   {"string.gsub", "string.gsub"},
                   {"debug.traceback", "debug.traceback"}};
    const struct vm_description *description = scratch->survey->description;
    scratch_define(scratch, "note", note);
    scratch_run(scratch, "=builtins", builtins_script);
    for (size_t i = 0; i < sizeof samples / sizeof *samples; i++) {
        vm_address function = scratch_object(scratch, "%s", samples[i].expression);
        uint64_t id = peek(function, scratch->layout->function.builtin_id, 1);
        if (strcmp(description->builtin_names[id], samples[i].name) != 0)
            survey_doubt(scratch->survey, VM_FEATURE_BUILTIN_NAMES, "the builtins' ids");
    }
}
