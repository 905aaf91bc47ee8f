"""A state or a caller is given to a thread only if it is that thread's."""

import pytest
from harness import compile_c, luajit_flags
from harness.hosts import find_host
from harness.programs import HARM

SHARING_HOST = HARM / "harm_sharing_host"
OTHERS_WORK = {
    "[gc]": "keep = {} for i = 1, 1e5 do keep[i] = {} end while goes_on() do collectgarbage() end",
    "[jit compiler]": "while goes_on() do jit.flush() for i = 1, 70 do math.max(math.sin(i), #tostring(i)) end end",
    "spin": "local function spin() for i = 1, 1e7 do end end while goes_on() do spin() end",
}


@pytest.mark.parametrize("frame", OTHERS_WORK)
def test_a_thread_outside_a_shared_vm_does_not_get_the_others_work(ljprof, frame):
    stacks = ljprof.record([SHARING_HOST, "shared", OTHERS_WORK[frame]]).stacks()
    assert stacks.under("outside", "plain_c") == stacks.under("plain_c") > 50
    assert stacks.under(frame) > 10
    assert stacks.under("outside", frame) == stacks.under(frame, "crunch") == 0


@pytest.mark.parametrize("place", ["elsewhere", "on_stack"])
def test_a_fiber_gets_its_own_callers_and_not_its_neighbours(ljprof, place):
    stacks = ljprof.record([SHARING_HOST, "neighbours", place]).stacks()
    assert stacks.under("awake", "plain_c") == stacks.under("plain_c") > 20
    assert stacks.under("plain_c_with_frame") > 20
    assert stacks.under("asleep", "plain_c_with_frame") == 0


@pytest.mark.parametrize("host", ["luajit-debian", "luajit-conda", "luajit-openresty", "luajit-nogc64"])
@pytest.mark.parametrize("collect", ["lua_gc(L, LUA_GCCOLLECT, 0)", "lua_gc(L, LUA_GCSTEP, 1000)"])
def test_a_collection_that_a_c_function_starts_is_the_threads_own(ljprof, host, collect):
    compile_c(f"#include <lua.h>\nint luaopen_collect(lua_State *L) {{ {collect}; return 0; }}",
              ljprof.folder / "collect.so", *luajit_flags(link=False))
    capture = ljprof.record_lua("""
        local collect = assert(package.loadlib("./collect.so", "luaopen_collect"))
        keep = {}
        for i = 1, 2e4 do keep[i] = {} end
        local function collecting() repeat collect() until os.clock() > 0.1 end
        collecting()
    """, "-F", 4000, luajit=[find_host(host)[0]])
    stacks = capture.stacks()
    assert stacks.under("collecting", "[gc]") > 0.8 * stacks.under("collecting") > 50
