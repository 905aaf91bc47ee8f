"""The two ways to start, as a newcomer without root would type them."""

import re
import shutil

from harness import Stacks, assert_share, compile_c, run

FLAMEGRAPH = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"
PROGRAM = """
    local function spin(n)
      local x = 1
      for i = 1, n do x = (x * 31 + i) % 65521 end
      return x
    end
    local function major(n) return spin(3 * n) + 1 end
    local function minor(n) return spin(n) + 1 end
    jit.off(major)
    jit.off(minor)
    repeat
      local n = math.random(20000, 60000)
      major(n)
      minor(n)
    until os.clock() > 1
"""


def assert_split(stacks):
    assert_share(stacks.under("__libc_start_main", "<main>", "major", "spin"), stacks.total(), 0.75, slack=0.03)


def test_an_ordinary_user_records_and_reports(unprivileged_ljprof):
    ljprof = unprivileged_ljprof
    ljprof.run("record", "--", "luajit", ljprof.script(PROGRAM))
    assert "spin (app.lua:1)" in ljprof.run("report").stdout
    assert_split(Stacks.parse(ljprof.run("report", "--collapsed").stdout))
    assert (ljprof.folder / "ljprof.data").stat().st_uid != 0


def test_an_ordinary_user_preloads_by_name(unprivileged_ljprof):
    ljprof = unprivileged_ljprof
    env = {"LD_PRELOAD": "libljprof.so", "LD_LIBRARY_PATH": ljprof.folder}
    run(["luajit", ljprof.script(PROGRAM)], env=env, **ljprof.options)
    assert_split(Stacks.parse(ljprof.run("report", "--collapsed").stdout))


def test_flamegraph_pl_draws_the_collapsed_stacks(ljprof):
    collapsed = ljprof.record_lua(PROGRAM).text("report", "--collapsed")
    drawn = run(["perl", shutil.which("flamegraph.pl") or FLAMEGRAPH], input=collapsed)
    boxes = {name: int(count.replace(",", ""))
             for name, count in re.findall(r"<title>(.*?) \(([\d,]+) samples", drawn.stdout)}
    stacks = Stacks.parse(collapsed)
    assert drawn.stderr == ""
    assert (boxes["all"], boxes["major (app.lua:6)"]) == (stacks.total(), stacks.under("major"))


def test_a_capture_keeps_its_names_when_the_binaries_are_gone(ljprof):
    """The library is C++, and is deleted and unloaded before the program ends."""
    compile_c("""
        namespace physics {
        __attribute__((noinline)) double step(int n)
        {
            volatile double x = 1;
            for (int i = 0; i < n; i++)
                x = x * 0.5 + i;
            return x;
        }
        }
        extern "C" double simulate(int n) { return physics::step(n) + 1; }
    """, ljprof.folder / "engine.so", compiler="c++")
    capture = ljprof.record_lua("""
        local ffi = require("ffi")
        ffi.cdef("double simulate(int);")
        local engine = ffi.load("./engine.so")
        repeat engine.simulate(1e5) until os.clock() > 0.7
        os.remove("engine.so")
        jit.flush()
        engine = nil
        collectgarbage()
    """)
    stacks = capture.stacks()
    assert stacks.under("<main>", "simulate", "physics::step(int)") > 0.8 * stacks.total()
