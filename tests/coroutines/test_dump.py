"""ljprof dump, of running processes and of core files."""

import contextlib
import json
import os
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import compile_c, find_host, luajit_flags, run, started, wait_until
from harness.inside import luajit_host

HERE = Path(__file__).parent

STUCK = r"""
local function wait_job(id) coroutine.yield() end
local function worker(id, ...) wait_job(id) end
workers = {}
for id = 1, 700 do workers[id] = coroutine.wrap(worker) workers[id](id, "more") end
local function read_request(limit, ...)
  local text, long = "a\n\"b\"\27[2J\255", ("x"):rep(1000)
  local options = { "first", retries = 3 }
  print("ready") io.stdout:flush()
  local line = io.read()
  return line, text, long, options
end
local function serve(depth)
  if depth > 0 then serve(depth - 1) else coroutine.wrap(read_request)(42.5, "extra") end
end
serve(2)
"""

CRASHES = """
local ffi = require("ffi")
ffi.cdef("size_t strlen(const char *);")
local cell, text = ffi.new("int[1]"), ffi.new("char[4]")
local pointers, texts = ffi.new("int *[1001]", cell), ffi.new("char *[1001]", text)
pointers[1000], texts[1000] = ffi.cast("int *", 16), ffi.cast("char *", 16)
local function in_trace() local sum = 0 for i = 1, 1000 do sum = sum + pointers[i][0] end return sum end
local function in_call() for i = 1, 1000 do ffi.C.strlen(texts[i] + 0) end end
local function handle(kind) local result = (kind == "trace" and in_trace or in_call)() return result end
handle(arg[1])
"""


@contextlib.contextmanager
def waiting(ljprof, source, luajit=("luajit",)):
    with started([*luajit, ljprof.script(source)], cwd=ljprof.folder, stdin=subprocess.PIPE) as host:
        assert host.stdout.readline() == "ready\n"
        yield host


@contextlib.contextmanager
def stuck(ljprof, luajit=("luajit",)):
    with waiting(ljprof, STUCK, luajit) as host:
        wait_until(lambda: Path(f"/proc/{host.pid}/stat").read_text().split()[2] == "S", "the read")
        yield host


def dump(ljprof, *arguments):
    return json.loads(ljprof.run("dump", "--json", *arguments).stdout)


def lua_frames(stack):
    return [(frame["function"], frame["line"]) for frame in stack["frames"] if frame["kind"] == "lua"]


def variables(frame):
    return {local["name"]: local["value"] for local in frame["locals"]}


def gcore(ljprof, pid):
    run(["gcore", "-o", "gcore", pid], cwd=ljprof.folder)
    return ljprof.folder / f"gcore.{pid}"


def crash(ljprof, *command):
    """The kernel's core where it writes one into the folder, and else gdb's of the same moment."""
    core = ljprof.folder / "core"
    hard_limit = resource.getrlimit(resource.RLIMIT_CORE)[1]
    if Path("/proc/sys/kernel/core_pattern").read_text() == "core\n" and hard_limit == resource.RLIM_INFINITY:
        run(["sh", "-c", 'ulimit -c unlimited; exec "$@"', "sh", *command], status=-signal.SIGSEGV, cwd=ljprof.folder)
        return next(ljprof.folder.glob("core*"))
    run(["gdb", "-batch", "-ex", "run", "-ex", f"gcore {core}", "--args", *command], cwd=ljprof.folder)
    return core


def assert_is_stuck(process):
    thread, = process["threads"]
    assert lua_frames(thread) == [("read_request", 9), ("serve", 13), ("serve", 13), ("serve", 13), ("<main>", 15)]
    reader, *servers, _ = (frame for frame in thread["frames"] if frame["kind"] == "lua")
    assert variables(reader) == {"limit": "42.5", "text": r'"a\n\"b\"\x1b[2J\xff"',
                                 "long": f'"{"x" * 64}"... (1000 bytes)', "options": '{"first", retries = 3}'}
    assert [variables(frame) for frame in servers] == [{"depth": str(depth)} for depth in range(3)]
    group, = process["coroutines"]
    assert (group["count"], group["name"], lua_frames(group)) == (700, "wait_job", [("wait_job", 1), ("worker", 2)])
    assert variables(group["frames"][1]) == variables(group["frames"][2]) != {}


@pytest.mark.parametrize("host", ["luajit-debian", "luajit-openresty", "luajit-nogc64", "luajit-nojit"])
def test_a_process_gives_its_stack_variables_and_coroutines_and_runs_on(ljprof, host):
    with stuck(ljprof, luajit_host(host)) as process:
        result = dump(ljprof, "-p", process.pid, "--coroutines", "--locals")
        process.communicate("\n")
    assert process.returncode == 0
    assert result["warnings"] == []
    assert_is_stuck(*result["processes"])


def test_the_text_has_no_variables_unless_asked_and_takes_filters(ljprof):
    with stuck(ljprof) as host:
        plain = ljprof.run("dump", "-p", host.pid).stdout
        full = ljprof.run("dump", "-p", host.pid, "--coroutines", "--locals", "--lua-only").stdout
        focused = ljprof.run("dump", "-p", host.pid, "--coroutines", "--focus", "wait_job").stdout
    assert "read_request  app.lua:9\n" in plain and "libc.so.6" in plain
    assert "42.5" not in plain and "wait_job" not in plain
    assert "700 × wait_job" in full and "limit = 42.5\n" in full and "libc" not in full and "\x1b" not in full
    assert "700 × wait_job" in focused and "read_request" not in focused


def test_a_compiled_loop_is_found_with_its_constant_arguments_and_its_callers_variables(ljprof):
    source = """
        local function spin(x, limit) while x ~= 0 do x = x % limit + 1 end end
        local function handle(request) spin(1, 7) end
        print("ready") io.stdout:flush()
        handle("/slow")
        """

    def compiled_thread():
        thread, = dump(ljprof, "-p", host.pid, "--locals")["processes"][0]["threads"]
        return thread["state"] == "trace" and thread

    with waiting(ljprof, source) as host:
        thread = wait_until(compiled_thread, "the trace")
    assert lua_frames(thread) == [("spin", 1), ("handle", 2), ("<main>", 4)]
    assert variables(thread["frames"][0]) == {"limit": "7"}
    assert variables(thread["frames"][1]) == {"request": '"/slow"'}


def test_idle_vms_are_found_and_closed_ones_are_not(ljprof, tmp_path):
    host = compile_c("""
        #include <lauxlib.h>
        #include <lualib.h>
        #include <stdlib.h>
        static void *from_malloc(void *data, void *block, size_t old, size_t size)
        {
            return size ? realloc(block, size) : (free(block), NULL);
        }
        int main(void)
        {
            lua_State *states[] = {luaL_newstate(), lua_newstate(from_malloc, NULL), lua_newstate(from_malloc, NULL)};
            for (int i = 0; i < 3; i++) {
                luaL_openlibs(states[i]);
                luaL_dostring(states[i], "local function idle() coroutine.yield() end w = coroutine.wrap(idle) w()");
            }
            lua_close(states[1]);
            puts("ready");
            fflush(stdout);
            return getchar();
        }""", tmp_path / "host", *luajit_flags())
    with waiting(ljprof, "", [host]) as process:
        result, = dump(ljprof, "-p", process.pid, "--coroutines")["processes"]
    assert [vm["tid"] for vm in result["vms"]] == [None, None]
    assert {group["vm"] for group in result["coroutines"]} == {vm["address"] for vm in result["vms"]}


def test_nginx_shows_its_waiting_requests_and_timers(ljprof, start_nginx):
    server = start_nginx()
    with contextlib.ExitStack() as connections:
        for _ in range(20):
            connections.enter_context(server.send("/parked?id=7"))

        def parked_worker():
            worker = dump(ljprof, "-p", server.pid, "--coroutines", "--locals")["processes"][-1]
            return worker["coroutines"][0]["count"] == 20 and worker

        worker = wait_until(parked_worker, "the requests")
    assert [(group["count"], group["name"]) for group in worker["coroutines"]] == [(20, "M.park"),
                                                                                   (1, "background_timer")]
    park, = (frame for frame in worker["coroutines"][0]["frames"] if frame["function"] == "M.park")
    assert variables(park) == {"uri": '"/parked?id=7"'}


def test_tarantools_fibers_are_listed_live_and_from_a_core(ljprof):
    tarantool, environment = find_host("tarantool")
    script = ljprof.script("""
        local fiber = require("fiber")
        local channel = fiber.channel()
        local function wait_job() channel:get() end
        local function nested() fiber.sleep(1000) end
        local function resumes() coroutine.wrap(nested)() end
        for _ = 1, 70 do fiber.create(wait_job) end
        for _ = 1, 3 do fiber.create(resumes) end
        fiber.create(function() print("ready") io.stdout:flush() fiber.sleep(1000) end)
        """)

    def groups(*target):
        process, = dump(ljprof, *target, "--coroutines")["processes"]
        return sorted((group["count"], lua_frames(group)) for group in process["coroutines"]
                      if group["frames"][1]["file"] == script)

    with started([tarantool, script], env=environment, cwd=ljprof.folder) as host:
        host.stdout.readline()
        live = wait_until(lambda: len(found := groups("-p", host.pid)) == 3 and found, "the last fiber")
        core = gcore(ljprof, host.pid)
    assert live[1:] == [(3, [("nested", 4), ("resumes", 5)]), (70, [("wait_job", 3)])]
    assert groups("--core", core) == live
    core.unlink()


def test_a_core_gives_the_same_frames_as_the_process(ljprof):
    with stuck(ljprof) as host:
        live, = dump(ljprof, "-p", host.pid, "--coroutines", "--locals")["processes"]
        core = gcore(ljprof, host.pid)
    result = dump(ljprof, "--core", core, "--coroutines", "--locals")
    process, = result["processes"]
    assert_is_stuck(process)
    assert process["threads"][0]["frames"] == live["threads"][0]["frames"]
    assert (result["warnings"], process["signal"], process["pid"]) == ([], None, host.pid)


@pytest.mark.parametrize("kind, options, state", [("trace", [], "trace"), ("call", [], "c"), ("call", ["-joff"], "c")])
def test_a_crash_inside_a_trace_or_an_ffi_call(ljprof, kind, options, state):
    core = crash(ljprof, "luajit", *options, ljprof.script(CRASHES), kind)
    process, = dump(ljprof, "--core", core, "--locals")["processes"]
    thread, = process["threads"]
    assert (process["signal"], process["fault_address"], thread["state"]) == (signal.SIGSEGV, "0x10", state)
    assert lua_frames(thread) == [(f"in_{kind}", 6 if kind == "trace" else 7), ("handle", 8), ("<main>", 9)]
    assert kind == "trace" or thread["frames"][0]["file"].endswith("libc.so.6")
    assert [variables(frame) for frame in thread["frames"] if frame["function"] == "handle"] == [{"kind": f'"{kind}"'}]


def test_an_executable_that_has_moved_or_is_another_is_named_and_can_be_given(ljprof, tmp_path):
    program = Path(shutil.copy(shutil.which("luajit"), tmp_path / "server"))
    core = crash(ljprof, program, ljprof.script(CRASHES), "trace")
    moved = tmp_path / "image" / program.relative_to("/")
    moved.parent.mkdir(parents=True)
    program.rename(moved)

    def frames_and_warnings(*options):
        result = dump(ljprof, "--core", core, *options)
        return [name for name, _ in lua_frames(result["processes"][0]["threads"][0])], " ".join(result["warnings"])

    frames, warnings = frames_and_warnings()
    assert not frames and "cannot be opened" in warnings and "--exe" in warnings
    frames, warnings = frames_and_warnings("--exe", find_host("luajit2-debian")[0])
    assert not frames and "is not the executable that was running" in warnings
    assert frames_and_warnings("--exe", moved) == (["in_trace", "handle", "<main>"], "")
    shutil.copy(tmp_path / "app.lua", moved.parent)
    frames, warnings = frames_and_warnings("--root", tmp_path / "image")
    assert frames == ["in_trace", "handle", "<main>"]
    assert "libraries are missing" in warnings and "libc.so.6" in warnings


def test_a_cut_off_core_gives_only_frames_that_the_whole_one_has(ljprof):
    core = crash(ljprof, "luajit", "-joff", ljprof.script(CRASHES), "call")
    whole = lua_frames(dump(ljprof, "--core", core)["processes"][0]["threads"][0])
    size = core.stat().st_size
    for part in (0.97, 0.9, 0.7, 0.5, 0.2, 0.05, 0.001):
        os.truncate(core, int(size * part))
        result = ljprof.run("dump", "--json", "--coroutines", "--locals", "--core", core, status=None)
        assert result.returncode in (0, 1) and "cut off" in result.stderr
        if result.returncode == 0:
            frames = lua_frames(json.loads(result.stdout)["processes"][0]["threads"][0])
            assert {line for _, line in frames} <= {line for _, line in whole}


def test_a_cut_off_gcore_gives_the_lua_stacks_with_the_executable(ljprof):
    with stuck(ljprof) as host:
        core = gcore(ljprof, host.pid)
    os.truncate(core, int(core.stat().st_size * 0.8))
    assert "--exe" in ljprof.run("dump", "--core", core, status=1).stderr
    result = dump(ljprof, "--core", core, "--exe", shutil.which("luajit"), "--coroutines")
    process, = result["processes"]
    assert "cut off" in result["warnings"][0]
    assert lua_frames(process["threads"][0]) == [("read_request", 9)]
    assert process["coroutines"][0]["count"] == 700


@pytest.mark.parametrize("content, cause", [(b"", "is empty"), (b"hello", "not a core file"),
                                            (b"\x28\xb5\x2f\xfd....", "zstd -d"), (None, "No such file")])
def test_what_is_no_core_is_refused_with_the_cause(ljprof, tmp_path, content, cause):
    if content is not None:
        (tmp_path / "core").write_bytes(content)
    assert cause in ljprof.run("dump", "--core", "core", status=1).stderr


def test_a_process_that_is_gone_or_has_no_lua_is_said_to_be_so(ljprof):
    with started(["cat"], stdin=subprocess.PIPE) as host:
        assert "no LuaJIT was found" in ljprof.run("dump", "-p", host.pid).stderr
        host.communicate("")
    assert str(host.pid) in ljprof.run("dump", "-p", host.pid, status=1).stderr
    assert "-p PID" in ljprof.run("dump", status=2).stderr
