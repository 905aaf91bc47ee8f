"""Profiles of programs that know what their profile must show."""

import pytest
from harness import AGENT, LJPROF, WORKLOADS, check_workload, compile_c, luajit_flags, run

BASIC = ["split", "mixed", "kernel", "faults"]
ALL = sorted(path.stem for path in WORKLOADS.glob("*.lua") if path.stem != "truth")

timers = pytest.mark.parametrize("timer", ["auto", "posix"])
jit_modes = pytest.mark.parametrize("jit", ["-jon", "-joff"])


@timers
@jit_modes
@pytest.mark.parametrize("workload", BASIC)
def test_the_profile_is_true(workload, jit, timer):
    check_workload(workload, "--timer", timer, luajit=["luajit", jit], seconds=2)


@timers
def test_each_function_is_in_its_state(timer):
    check_workload("states", "--timer", timer, seconds=3)


@pytest.mark.parametrize("workload", [*BASIC, "states"])
def test_a_bare_preload_gives_the_same_profile(workload):
    check_workload(workload, env={"PRELOAD": AGENT}, seconds=2)


@jit_modes
@pytest.mark.parametrize("workload", ["calls", "lines", "churn"])
def test_stacks_names_and_lines_are_exact(workload, jit):
    check_workload(workload, "-F", "10000", luajit=["luajit", jit], seconds=3)


def test_inlined_functions_keep_their_time():
    check_workload("inlined", "-F", "10000")


def test_precise_tells_straight_line_functions_apart():
    check_workload("straight", "-F", "10000", "--precise")


def test_names_come_from_bytecode_when_the_source_is_gone(ljprof):
    source = ljprof.folder / "calls.lua"
    source.write_text((WORKLOADS / "calls.lua").read_text())
    run(["luajit", "-bg", source, ljprof.folder / "calls.bytecode"])
    source.unlink()
    # This host runs the bytecode, whatever script it is given.
    host = ["sh", "-c", 'exec luajit "$0"', ljprof.folder / "calls.bytecode"]
    check_workload("calls", "-F", "10000", luajit=host, seconds=3)


@pytest.mark.parametrize("frequency", [999, 10000])
def test_the_perf_timer_fires_as_often_as_asked(ljprof, frequency):
    capture = ljprof.record_lua("""
        local x = 1
        repeat
          for i = 1, 2e6 do x = (x * 31 + i) % 65521 end
        until os.clock() > 1.5
        print(os.clock())
    """, "-F", frequency, "--timer", "perf")
    expected = float(capture.process.stdout) * frequency
    info = capture.info()
    assert (info["timer"], info["frequency_hz"]) == ("perf", frequency)
    assert info["samples"] == pytest.approx(expected, rel=0.05)
    assert info["independent_samples"] > 0.8 * expected


@pytest.mark.parametrize("workload", ALL)
def test_a_workload_prints_the_same_when_profiled(ljprof, workload):
    compile_c(WORKLOADS / "mixed.c", ljprof.folder / "mixed_native.so", *luajit_flags(link=False))
    env = {"SECS": 0.1, "LUA_PATH": f"{WORKLOADS}/?.lua;;"}
    command = ["luajit", WORKLOADS / f"{workload}.lua"]
    alone = run(command, env=env, cwd=ljprof.folder)
    profiled = ljprof.record(command, "--quiet", "-F", 10000, env=env).process
    assert (profiled.stdout, profiled.stderr) == (alone.stdout, alone.stderr) == ("done\n", "")


@pytest.mark.parametrize("preloaded", [True, False])
@pytest.mark.parametrize("ending, status", [
    ("os.exit(7)", 7),
    ("error('planned', 0)", 1),
    ("ffi.C._exit(3)", 3),
    ("ffi.C.raise(15)", -15),
    ("ffi.C.raise(9)", -9),
    ("ffi.C.abort()", -6),
    ("ffi.cast('int *', 8)[0] = 1", -11),
])
def test_a_program_ends_the_same_when_profiled(ljprof, preloaded, ending, status):
    command = ["prlimit", "--core=0", "luajit", ljprof.script(f"""
        local ffi = require("ffi")
        ffi.cdef("void _exit(int); void abort(void); int raise(int);")
        repeat until os.clock() > 0.05
        print("before the end")
        io.stdout:flush()
        {ending}
    """)]
    alone = run(command, status=status, cwd=ljprof.folder)
    capture = ljprof.preload(command, status=status) if preloaded else ljprof.record(command, "-q", status=status)
    profiled = capture.process
    assert profiled.stdout == alone.stdout
    # A traceback holds addresses.
    assert profiled.stderr.partition("stack traceback")[0] == alone.stderr.partition("stack traceback")[0]


def test_a_c_program_linked_to_the_library_gets_one_stack(tmp_path):
    host = compile_c("""
        #include <lauxlib.h>
        #include <lualib.h>

        int main(int count, char **arguments)
        {
            lua_State *L = luaL_newstate();
            luaL_openlibs(L);
            int failed = luaL_dofile(L, arguments[count - 1]);
            lua_close(L);
            return failed;
        }
    """, tmp_path / "host", *luajit_flags())
    assert "libluajit-5.1.so" in run(["ldd", host]).stdout
    check_workload("mixed", luajit=[host])
    check_workload("split", luajit=[host], env={"PRELOAD": AGENT})


def test_the_check_rejects_a_profile_that_is_not_true(ljprof):
    liar = ljprof.script("""
        local truth = require("truth")
        local function busy(n) for _ = 1, n do os.clock() end end
        local function idle() end
        truth.run(function(n) busy(n); truth.add(busy, 1); truth.add(idle, 1) end, 100)
    """)
    result = run([WORKLOADS / "check", ljprof.folder / liar], status=1, env={"LJPROF": LJPROF, "SECS": 0.3})
    assert "truly 50.0%" in result.stdout
