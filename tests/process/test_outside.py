"""Recording from outside: -p on a process with no agent, and commands that cannot load one."""

import contextlib

import os
import shutil
import subprocess
import sys

import pytest

from harness import (AGENT, BUILD, ROOT, Capture, assert_share, check_workload, compile_c, find_host,
                     luajit_flags, run, started, wait_until)

SPLIT = """
local function major() local x = 0 for i = 1, 3e5 do x = (x * 3 + i) % 1000003 end return x end
local function minor() local x = 0 for i = 1, 1e5 do x = (x * 3 + i) % 1000003 end return x end
local function step() return major() + minor() end
print("ready") io.stdout:flush()
"""
FOR_EVER = SPLIT + "while true do step() end"
FOR_A_WHILE = SPLIT + "while os.clock() < 0.5 do step() end"
EMBEDS = """
#include <lauxlib.h>
#include <lualib.h>
__attribute__((noinline)) int run_script(lua_State *L, const char *path) { return !!luaL_dofile(L, path) * 3; }
int main(int count, char **words)
{
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    return run_script(L, words[count - 1]) + 7;
}
"""


@contextlib.contextmanager
def serving(ljprof, *command, source=FOR_EVER, **options):
    with started([*command, ljprof.script(source)], **ljprof.options | options) as host:
        assert host.stdout.readline() == "ready\n"
        yield host


def attach(ljprof, pid, *options, seconds=0.6):
    path = ljprof.folder / "attached.data"
    return Capture(path, ljprof.run("record", "-p", pid, "-d", seconds, "-F", 2000, "-o", path, *options))


def assert_split(capture, *callers):
    stacks, info = capture.stacks(), capture.info()
    assert info["sampler"] == "outside"
    major, minor = stacks.under(*callers, "step", "major"), stacks.under(*callers, "step", "minor")
    assert major + minor > 0.8 * stacks.total()
    assert_share(major, major + minor, 0.75, info["independent_samples"], slack=0.03)


def test_an_ordinary_user_records_a_process_with_no_agent(unprivileged_ljprof):
    with serving(unprivileged_ljprof, "luajit") as host:
        capture = attach(unprivileged_ljprof, host.pid)
    assert_split(capture, "__libc_start_main", "lua_pcall", "<main>")
    cost = capture.info()["cost"]
    assert cost["pauses"] >= capture.info()["independent_samples"]
    assert 0 < cost["pause_median_ns"] <= cost["pause_p99_ns"] <= cost["longest_pause_ns"]
    assert "Pauses" in capture.text("info") and "major" in capture.text("report", "--traces")


def test_the_default_rate_is_lower_and_the_total_is_the_cpu_time(ljprof):
    capture = ljprof.record_lua(FOR_A_WHILE, "--sampler", "outside")
    assert capture.info()["frequency_hz"] == 199
    assert capture.stacks().total() == pytest.approx(0.5 * 199, rel=0.25)


@pytest.mark.parametrize("name", ["calls", "inlined", "mixed", "aborts", "churn", "sleepy"])
def test_workloads_show_their_truth(name, tmp_path):
    compile_c(ROOT / "tests/workloads/mixed.c", tmp_path / "mixed_native.so", *luajit_flags(link=False))
    check_workload(name, "--sampler", "outside", "-F", "2000", env={"LUA_CPATH": f"{tmp_path}/?.so"})


def test_new_children_are_followed_through_fork_and_exec(ljprof):
    ljprof.script(FOR_A_WHILE)
    with started(["sh", "-c", "read go; luajit app.lua; exec luajit app.lua"], cwd=ljprof.folder,
                 stdin=subprocess.PIPE) as shell:
        path = ljprof.folder / "family.data"
        with started([ljprof.program, "record", "-p", shell.pid, "-F", 1000, "-o", path]) as recorder:
            wait_until(path.exists, "the recording")
            shell.communicate("go\n", 60)
            assert recorder.wait(60) == 0
    capture = Capture(path)
    assert_split(capture)
    assert [process["samples"] > 300 for process in capture.info()["processes"]] == [True, True]


def test_a_library_that_is_loaded_later_gets_its_names(ljprof):
    library = compile_c("void late_work(void) { for (volatile int i = 0; i < 1e6; i++); }", ljprof.folder / "late.so")
    capture = ljprof.record_lua(f"""
        local ffi = require("ffi")
        ffi.cdef("void late_work(void);")
        while os.clock() < 0.2 do end
        local late = ffi.load("{library}")
        while os.clock() < 0.5 do late.late_work() end""", "--sampler", "outside", "-F", 1000)
    assert capture.stacks().under("<main>", "late_work") > 250 and capture.stacks().incomplete() < 10


def test_stacks_are_whole_before_main(ljprof):
    source = """#include <time.h>
    __attribute__((constructor)) static void early_work(void) { while (clock() < CLOCKS_PER_SEC / 4); }"""
    library = compile_c(source, ljprof.folder / "early.so")
    stacks = ljprof.record(["env", f"LD_PRELOAD={library}", "luajit", "-v"], "--sampler", "outside").stacks()
    assert stacks.under("early_work") > 10 and stacks.incomplete() == 0


def test_a_static_command_is_sampled_from_outside_and_keeps_its_status(ljprof):
    host = compile_c(EMBEDS, ljprof.folder / "static", "-static", *luajit_flags(), "-lm")
    assert_split(ljprof.record([host, ljprof.script(FOR_A_WHILE)], "-F", 2000, status=7), "main", "run_script")
    refused = ljprof.run("record", "--precise", "--", host, "app.lua", status=125)
    assert "--precise needs the agent" in refused.stderr and "statically" in refused.stderr


@pytest.mark.parametrize("name", ["luajit-musl", "luajit-musl-static"])
def test_a_musl_program_is_sampled_from_outside(ljprof, name):
    executable, environment = find_host(name)
    with serving(ljprof, executable, env=environment) as host:
        assert_split(attach(ljprof, host.pid), "<main>")


def test_a_busy_agent_is_left_to_its_recording(ljprof):
    environment = {"LD_PRELOAD": AGENT, "LJPROF_OUTPUT": "always.data"}
    with serving(ljprof, "luajit", env=environment) as host:
        wait_until((ljprof.folder / "always.data").exists, "the other recording")
        assert_split(attach(ljprof, host.pid))
        assert "already being recorded" in ljprof.run("record", "-p", host.pid, "--sampler", "agent", status=125).stderr


def test_a_free_agent_is_preferred_unless_outside_is_asked_for(ljprof):
    with serving(ljprof, "luajit", env={"LD_PRELOAD": AGENT, "LJPROF_PAUSED": 1}) as host:
        assert attach(ljprof, host.pid, seconds=0.2).info()["sampler"] == "agent"
        assert_split(attach(ljprof, host.pid, "--sampler", "outside"))


@pytest.mark.parametrize("option", ["--mode=alloc", "--precise", "--jit-events"])
def test_what_needs_the_agent_says_so(ljprof, option):
    with serving(ljprof, "luajit") as host:
        message = ljprof.run("record", "-p", host.pid, option, status=125).stderr
    assert f"{option.replace('=', ' ')} needs the agent" in message and "--paused" in message


def test_a_deleted_or_replaced_program_keeps_its_names(unprivileged_ljprof):
    ljprof = unprivileged_ljprof
    program = compile_c(EMBEDS, ljprof.folder / "host", *luajit_flags())
    with serving(ljprof, program) as host:
        program.unlink()
        shutil.copy("/bin/true", program)
        assert_split(attach(ljprof, host.pid), "main", "run_script")


def test_a_process_in_other_mount_and_pid_namespaces_has_its_own_files(ljprof):
    program = compile_c(EMBEDS, ljprof.folder / "host", *luajit_flags())
    (ljprof.folder / "inside").mkdir()
    script = f'mount -t tmpfs none inside && cp {program} "$0" inside && rm "$0" && cd inside && exec ./host "$0"'
    unshare = ["unshare", "--map-root-user", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child"]
    with serving(ljprof, *unshare, "sh", "-c", script) as host:
        for mode in ("cpu", "wall"):
            assert_split(attach(ljprof, host.pid, "--mode", mode), "main", "run_script")


def test_a_refusal_names_its_cause_in_record_and_in_doctor(unprivileged_ljprof):
    ljprof = unprivileged_ljprof
    with serving(ljprof, "luajit", source='local ffi = require("ffi") ffi.cdef("int prctl(int, long);") '
                                          "ffi.C.prctl(4, 0)" + FOR_EVER) as host:
        assert "not dumpable" in ljprof.run("record", "-p", host.pid, status=125).stderr
        assert "sudo" in ljprof.run("doctor", "-p", host.pid, status=1).stdout
    assert not (ljprof.folder / "ljprof.data").exists()


def test_an_attached_debugger_is_named(ljprof):
    seize = "import ctypes, sys; print(ctypes.CDLL(None).ptrace(0x4206, int(sys.argv[1]), 0, 0), flush=True); input()"
    with serving(ljprof, "luajit") as host:
        with started([sys.executable, "-c", seize, host.pid], stdin=subprocess.PIPE) as debugger:
            assert debugger.stdout.readline() == "0\n"
            assert f"(process {debugger.pid})" in ljprof.run("record", "-p", host.pid, status=125).stderr


def test_doctor_tries_a_running_process(ljprof):
    with serving(ljprof, "luajit") as host:
        text = ljprof.run("doctor", "-p", host.pid).stdout
    assert "from outside" in text and "LuaJIT 2.1" in text and "in Lua" in text


def test_a_process_without_luajit_is_told_so(ljprof):
    with started(["sleep", "100"]) as host:
        assert "no LuaJIT" in attach(ljprof, host.pid, seconds=0.2).process.stderr


def test_threads_that_end_too_soon_show_as_missed(ljprof):
    source = """
    #include <lauxlib.h>
    #include <pthread.h>
    #include <time.h>
    static void *work(void *unused) { for (volatile int i = 0; i < 2e5; i++); return unused; }
    int main(void)
    {
        luaL_newstate();
        for (pthread_t thread; clock() < 0.8 * CLOCKS_PER_SEC; pthread_join(thread, 0))
            pthread_create(&thread, 0, work, 0);
    }"""
    capture = ljprof.record([compile_c(source, ljprof.folder / "brief", *luajit_flags())], "--sampler", "outside")
    assert capture.stacks().at("[missed: thread not sampled]") > 50 and "too soon" in capture.process.stderr


# Its frames keep step with a tick of 100, 250 or 1000 Hz.
GAME = """
local ffi, ljprof = require("ffi"), require("ljprof")
ffi.cdef("int clock_gettime(int, long *); int clock_nanosleep(int, int, const long *, void *);")
local time = ffi.new("long[2]")
local function now(clock) ffi.C.clock_gettime(clock, time) return tonumber(time[0]) + tonumber(time[1]) / 1e9 end
local function physics() local x = 0 for i = 1, 3e5 do x = (x * 3 + i) % 1000003 end return x end
local function draw() local x = 0 for i = 1, 1e5 do x = (x * 3 + i) % 1000003 end return x end
local start, in_physics, in_draw = now(1), 0, 0
for frame = 1, 150 do
  local before = now(3)
  ljprof.zone_push("simulate") physics() ljprof.zone_pop()
  local between = now(3)
  draw()
  in_physics, in_draw = in_physics + between - before, in_draw + now(3) - between
  local due = start + frame / 50
  time[0], time[1] = due, due % 1 * 1e9
  ffi.C.clock_nanosleep(1, 1, time, nil)
end
print(in_physics / (in_physics + in_draw), in_physics + in_draw)
"""


def record_without_perf(ljprof, *options, denied=()):
    path = ljprof.folder / "game.data"
    sandbox = BUILD / "tests/harm/harm_sandbox"
    sandboxes = [word for call in ("perf_event_open", *denied) for word in (sandbox, "deny", call)]
    command = [*sandboxes, ljprof.program, "record", "-o", path, *options, "--", "luajit", ljprof.script(GAME)]
    return Capture(path, run(command, cwd=ljprof.folder, env={"LUA_PATH": f"{ROOT}/agent/api/?.lua"}))


def test_with_perf_denied_a_games_shares_and_zones_are_right(ljprof):
    capture = record_without_perf(ljprof)
    share, seconds = map(float, capture.process.stdout.split())
    stacks, info = capture.stacks(), capture.info()
    physics, draw = stacks.under("physics"), stacks.under("draw")
    assert_share(physics, physics + draw, share, info["independent_samples"])
    assert stacks.total() == pytest.approx(999 * seconds, rel=0.15)
    zoned = capture.stacks("--zone", "simulate")
    assert (zoned.under("physics"), zoned.under("draw")) == (physics, 0)
    assert info["timer"] == "ptrace" and "warning" not in capture.process.stderr


def test_where_no_safe_clock_is_to_be_had_the_thread_at_risk_is_named(ljprof):
    capture = record_without_perf(ljprof, denied=["ptrace"])
    warnings = capture.run("report").stderr
    assert "thread luajit (" in warnings and "seccomp" in warnings and capture.info()["timer"] == "posix"


def test_a_call_that_gives_the_processor_away_gets_only_its_own_time(ljprof):
    """Each write wakes a reader that takes the one core, so the thread is mostly found waiting in that call."""
    script = ljprof.script("""
        local ffi = require("ffi")
        ffi.cdef("int clock_gettime(int, long *);")
        local time, reader, writing = ffi.new("long[2]"), io.popen("gzip -9 >/dev/null", "w"), 0
        local function cpu() ffi.C.clock_gettime(3, time) return tonumber(time[0]) + tonumber(time[1]) / 1e9 end
        local function works() local x = 0 for i = 1, 1e4 do x = (x * 3 + i) % 1000003 end return x end
        local function writes(text) reader:write(text) reader:flush() end
        local text = io.open("/dev/urandom"):read(2000)
        while cpu() < 0.4 do
          works()
          local before = cpu()
          writes(text)
          writing = writing + cpu() - before
        end
        print(writing / cpu())""")
    path = ljprof.folder / "writes.data"
    record = [ljprof.program, "record", "--sampler", "outside", "-F", 999, "-o", path, "--", "luajit", script]
    capture = Capture(path, run(["taskset", "-c", min(os.sched_getaffinity(0)), *record], cwd=ljprof.folder))
    stacks = capture.stacks()
    assert_share(stacks.under("writes"), stacks.total(), float(capture.process.stdout),
                 capture.info()["independent_samples"], slack=0.05)
