#include "agent/instruments/instruments.h"

#include "agent/instruments/new_vm.h"
#include "agent/instruments/perf_files.h"
#include "agent/instruments/safe_point.h"
#include "agent/instruments/sampled_blocks.h"
#include "agent/state/process.h"

static bool resolve_api(const struct lua_module *module, struct lua_api *out)
{
    bool is_complete = true;
#define RESOLVE(prefix, name, result, parameters)                                                            \
    out->name = (__typeof__(out->name))elf_image_symbol(&module->image, #prefix #name);                      \
    is_complete &= out->name != NULL;
    LUA_API_FUNCTIONS(RESOLVE)
#undef RESOLVE
    return is_complete;
}

/* The linker keeps an archive's objects together, so all code between two LuaJIT functions is LuaJIT's. */
static void find_own_code(struct host_lua *lua)
{
    const struct lua_module *module = &lua->module;
    bool is_executable = false;
    for (size_t i = 0; i < module->image.segment_count; i++)
        is_executable |= module->image.segments[i].p_type == PT_INTERP;
    lua->code_start = is_executable ? module->interpreter_start : module->image.start;
    lua->code_end = is_executable ? module->interpreter_start : module->image.end;
    static const char *const landmarks[] = {"lua_atpanic", "lua_call",      "lua_close",
                                            "lua_load",    "luaL_openlibs", "luaJIT_setmode"};
    for (size_t i = 0; i < sizeof landmarks / sizeof *landmarks; i++) {
        vm_address address = elf_image_symbol(&module->image, landmarks[i]);
        if (address && address < lua->code_start)
            lua->code_start = address;
        if (address > lua->code_end)
            lua->code_end = address;
    }
}

void instruments_add_build(const struct vm_build *build, const struct lua_module *module)
{
    struct host_lua *lua = &instrument_state.luas[build - own_view.builds];
    lua->build = NULL;
    lua->layout = build->layout;
    lua->module = *module;
    find_own_code(lua);
    lua->reports_new_vms = false;
    lua->safe_point_hook = safe_point_hook;
    lua->jit_attach = NULL;
    if ((build->layout->features & VM_FEATURE_LUA_STACKS) && resolve_api(module, &lua->api))
        lua->build = build;
    instruments_update();
}

void instruments_update(void)
{
    instruments_follow_session();
    for (unsigned i = 0; instrument_is_wanted(INSTRUMENTS_IN_EVERY_VM) && i < TARGET_MAX_VM_BUILDS; i++) {
        struct host_lua *lua = &instrument_state.luas[i];
        if (lua->build && lua->build->interpreter_start)
            new_vm_watch(lua, safe_point_visit_new);
    }
}

void instruments_after_fork(void)
{
    sampled_blocks_after_fork();
    perf_files_after_fork();
    instruments_follow_session();
}
