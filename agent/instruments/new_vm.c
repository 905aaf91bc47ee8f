#include "agent/instruments/new_vm.h"

#include <errno.h>
#include <stdlib.h>

#include "agent/instruments/host_lua.h"
#include "agent/linking/import_patch.h"
#include "agent/state/allowed_calls.h"

enum {
    /* Only luaopen_package and one helper lie between here and the VM's C frame. */
    SEARCHED_STACK = 1024
};

static new_vm_visitor *_Atomic visitor;

/* If `frame` is the innermost C frame of a Lua thread, returns that thread. */
static lua_State *thread_of_frame(struct reader *reader, const struct vm_layout *layout, vm_address frame)
{
    vm_address thread = read_ref(reader, layout, member(frame, layout->c_frame.thread));
    vm_address innermost = 0;
    if (!thread || thread % 8 ||
        !reader_copy_guess(reader, member(thread, layout->thread.c_frame), &innermost, sizeof innermost) ||
        (innermost & ~(vm_address)C_FRAME_FLAGS) != frame)
        return NULL;
    vm_address global = read_ref(reader, layout, member(thread, layout->thread.global));
    vm_address main_thread = read_ref(reader, layout, member(global, layout->global.main_thread));
    bool is_valid = main_thread && member(main_thread, layout->thread.size) == global;
    bool in_trace = layout->has_jit && read_ref(reader, layout, member(global, layout->global.jit_base));
    return is_valid && !in_trace ? (lua_State *)thread : NULL;
}

static void visit_calling_vm(struct host_lua *lua, vm_address stack)
{
    struct reader reader;
    reader_init_self(&reader, calls_are_allowed(CALLS_COPY));
    for (vm_address frame = stack; frame < stack + SEARCHED_STACK; frame += sizeof frame) {
        lua_State *state = thread_of_frame(&reader, lua->layout, frame);
        if (state) {
            visitor(lua, state);
            return;
        }
    }
}

static char *getenv_for_luajit(const char *name)
{
    if (instrument_is_wanted(INSTRUMENTS_IN_EVERY_VM) && strcmp(name, "LUA_CPATH") == 0) {
        int saved_errno = errno;
        struct host_lua *lua = CALLING_LUA();
        if (lua)
            visit_calling_vm(lua, (vm_address)__builtin_frame_address(0));
        errno = saved_errno;
    }
    return getenv(name);
}

void new_vm_watch(struct host_lua *lua, new_vm_visitor *visit)
{
    visitor = visit;
    if (!atomic_exchange(&lua->reports_new_vms, true))
        import_patch(&(struct dl_phdr_info){.dlpi_addr = lua->module.image.bias,
                                            .dlpi_phdr = lua->module.image.segments,
                                            .dlpi_phnum = (ElfW(Half))lua->module.image.segment_count},
                     "getenv", (vm_address)getenv_for_luajit);
}
