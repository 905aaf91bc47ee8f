"""ljprof heap on real programs. heap_moments_test.c has the moments that a process cannot be stopped at on purpose."""

import contextlib
import json
import os
import resource
import shutil
import signal
import socket
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest
from harness import ROOT, Capture, compile_c, find_host, luajit_flags, run, started, wait_until

LEAKS = Path(__file__).with_name("leaks.lua")
BUILDS = [name for name in run([ROOT / "tests/hosts/get", "--list"]).stdout.split() if name.startswith("luajit")]
# io.read makes nothing before it has a line, so the printed total is still true at the look.
PLANT_AND_WAIT = 'io.write(require("leaks").plant(), "\\n") io.stdout:flush() io.read()'
WAIT = '\nio.write("ready\\n") io.stdout:flush() io.read()'
# The frames of each leak, its holder's name, and the text of its definition.
PLANTED = {
    "cache": (["leaks", "cache"], "leaks.cache", "M.cache = {}"),
    "upvalue": (["M.add", "upvalue carts"], "leaks > M.add > upvalue carts", "local carts = {}"),
    "coroutine": (["[coroutine]", "serve", "local buffer"], "[coroutine] > serve > local buffer", "local buffer = {}"),
    "listeners": (["leaks", "listeners"], "leaks.listeners", "M.listeners = {}"),
    "buffers": (["leaks", "buffers"], "leaks.buffers", "M.buffers = {}"),
}


def look(ljprof, *arguments, name="heap.data", **options):
    return Capture(ljprof.folder / name, ljprof.run("heap", "-o", name, *arguments, **options))


def look_at_script(ljprof, source):
    return look(ljprof, "--", "luajit", ljprof.script(source))


@contextlib.contextmanager
def waiting(ljprof, command, **options):
    """Gives the process and the line that it prints before it waits."""
    shutil.copy(LEAKS, ljprof.folder)
    with started(command, stdin=subprocess.PIPE, **ljprof.options | options) as process:
        line = process.stdout.readline()
        assert line, process.stderr.read()
        yield process, line


def holders(capture):
    return {row["name"]: row for row in capture.json("report")}


def assert_leaks_found(capture, truth):
    stacks, rows, lines = capture.stacks(), holders(capture), LEAKS.read_text().split("\n")
    assert "warning" not in capture.process.stderr and not stacks.incomplete()
    assert stacks.total() == pytest.approx(truth.pop("total"), rel=0.01)
    assert stacks.total() == pytest.approx(capture.info()["heap"]["lua_bytes"], abs=512)
    for leak, size in truth.items():
        frames, holder, definition = PLANTED[leak]
        assert stacks.under(*frames) == pytest.approx(size, rel=0.05), leak
        assert rows[holder]["bytes"] == pytest.approx(size, rel=0.05), leak
        assert rows[holder]["file"].endswith("leaks.lua") and lines[rows[holder]["line"] - 1].strip() == definition
    assert rows["leaks.cache"]["entries"] == 8000


@pytest.mark.parametrize("host", BUILDS)
def test_planted_leaks_are_found_by_name_in_every_build(ljprof, host):
    luajit, env = find_host(host)
    with waiting(ljprof, [luajit, "-e", 'package.path = "./?.lua"', "-e", PLANT_AND_WAIT], env=env) as (process, line):
        capture = look(ljprof, "-p", process.pid)
        assert process.communicate("\n") == ("", "") and process.returncode == 0
    assert_leaks_found(capture, json.loads(line))
    assert "the process was held for" in capture.process.stderr


def test_planted_leaks_are_found_in_tarantool(ljprof):
    tarantool, env = find_host("tarantool")
    script = ljprof.script(PLANT_AND_WAIT.replace("io.read()", 'require("fiber").sleep(300)'))
    with waiting(ljprof, [tarantool, script], env=env) as (process, line):
        assert_leaks_found(look(ljprof, "-p", process.pid), json.loads(line))


def test_planted_leaks_are_found_in_nginx_and_diff_names_the_one_that_grows(ljprof):
    nginx, env = find_host("nginx")
    root = nginx.parents[1]
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    shutil.copy(LEAKS, ljprof.folder)
    temporary = "".join(f"{kind}_temp_path temp;" for kind in ("client_body", "fastcgi", "proxy", "scgi", "uwsgi"))
    (ljprof.folder / "nginx.conf").write_text(f"""
        load_module {root}/lib/nginx/modules/ndk_http_module.so;
        load_module {root}/lib/nginx/modules/ngx_http_lua_module.so;
        daemon off; pid nginx.pid; events {{}} {"user root;" if os.geteuid() == 0 else ""}
        http {{
            access_log off; {temporary}
            lua_package_path "{ljprof.folder}/?.lua;{root}/share/lua/5.1/?.lua;;";
            server {{
                listen 127.0.0.1:{port};
                location /pid {{ content_by_lua_block {{ ngx.say(ngx.worker.pid()) }} }}
                location /plant {{ content_by_lua_block {{ ngx.say(require("leaks").plant()) }} }}
                location /grow {{ content_by_lua_block {{ require("leaks").remember(1000) ngx.say(1) }} }}
            }}
        }}""")

    def get(path):
        with contextlib.suppress(OSError):
            return json.load(urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                f"http://127.0.0.1:{port}/{path}"))

    with started([nginx, "-p", ljprof.folder, "-c", "nginx.conf", "-e", "error.log"], env=env):
        worker = wait_until(lambda: get("pid"), "nginx")
        truth = get("plant")
        before = look(ljprof, "-p", worker, name="before.data")
        assert get("grow") == 1
        after = look(ljprof, "-p", worker, name="after.data")
        assert get("pid") == worker
    cache_bytes = truth["cache"]
    assert_leaks_found(before, truth)
    grown = after.json("diff", before.path)[0]
    assert (grown["name"], grown["entries"]) == ("leaks.cache", {"old": 8000, "new": 9000})
    assert grown["self"]["new"] - grown["self"]["old"] > cache_bytes / 10
    assert "leaks.cache" in after.text("diff", before.path).split("Holder")[1].split("\n")[1]
    assert "leaks.cache grew" in after.run("diff", "--fail-above", "1", before.path, status=1).stderr
    after.run("diff", "--fail-above", "0", after.path)


def test_a_core_gives_what_the_process_did(ljprof):
    with waiting(ljprof, ["luajit", "-e", PLANT_AND_WAIT]) as (process, line):
        run(["gcore", "-o", ljprof.folder / "core", process.pid])
    assert_leaks_found(look(ljprof, "--core", f"core.{process.pid}"), json.loads(line))


def test_an_ordinary_user_can_look_at_a_command(unprivileged_ljprof):
    shutil.copy(LEAKS, unprivileged_ljprof.folder)
    capture = look(unprivileged_ljprof, "--", "luajit", "-e", PLANT_AND_WAIT)
    assert_leaks_found(capture, json.loads(capture.process.stdout))


@pytest.mark.parametrize("ending, status", [
    ("", 0), ("os.exit(3)", 3), ("os.exit(4, true)", 4), ("error('no')", 1),
    ("local ffi = require('ffi') ffi.cdef('int raise(int)') ffi.C.raise(15)", 128 + signal.SIGTERM),
])
def test_a_command_is_seen_however_it_ends_and_keeps_its_status(ljprof, ending, status):
    script = ljprof.script(f"kept = ('x'):rep(1e6) assert(io.popen('echo child'):read() == 'child') {ending}")
    capture = look(ljprof, "--", "sh", "-c", f"true; luajit {script}; exit $?", status=status)
    assert capture.stacks().under("[globals]", "kept") == pytest.approx(1e6, rel=0.001)


def test_a_command_outlives_a_killed_ljprof(ljprof):
    script = ljprof.script("print('ready') io.stdout:flush() io.read() kept = newproxy(true) "
                           "getmetatable(kept).__gc = function() print('closed') end")
    with started([ljprof.program, "heap", "--", "sh", "-c", f"luajit {script}; echo $?"], cwd=ljprof.folder,
                 stdin=subprocess.PIPE) as process:
        assert process.stdout.readline() == "ready\n"
        process.kill()
        process.wait()
        assert process.communicate("\n", 60)[0] == "closed\n0\n"


def test_the_next_command_names_the_capture(ljprof):
    messages = ljprof.run("heap", "-o", "before.data", "--", "luajit", "-e", "").stderr
    assert messages.endswith("Next: ljprof report before.data\n")


def test_locals_of_a_script_are_garbage_once_it_has_returned(ljprof):
    source = "local rows = {} for i = 1, 1e4 do rows[i] = {} end "
    assert "end it with os.exit()" in " ".join(look_at_script(ljprof, source).process.stderr.split())
    assert look_at_script(ljprof, source + "os.exit()").stacks().under("<main>", "local rows") > 64e4


VMS_HOST = r"""
#include <lauxlib.h>
#include <lualib.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
static void *own(void *context, void *block, size_t old_size, size_t size)
{
    return size ? realloc(block, size) : (free(block), NULL);
}
static void *close_vm(void *lua) { lua_close(lua); return NULL; }
int main(int count, char **words)
{
    lua_State *first = luaL_newstate(), *second = lua_newstate(own, NULL);
    luaL_openlibs(first), luaL_openlibs(second);
    (void)luaL_dostring(first, "first = {} for i = 1, 1e4 do first[i] = {} end");
    (void)luaL_dostring(second, "second = {} for i = 1, 2e4 do second[i] = {} end");
    for (int i = 0; i < atoi(words[1]); i++)
        *(void *volatile *)words = memset(malloc(1 << 20), 1, 1 << 20), words[0] = NULL;
    puts("ready"), fflush(stdout), getchar();
    pthread_t thread;
    pthread_create(&thread, NULL, close_vm, second), pthread_join(thread, NULL);
    lua_close(first);
}
"""


def test_several_vms_count_and_a_leak_in_c_is_told_apart(ljprof):
    host = compile_c(VMS_HOST, ljprof.folder / "host", *luajit_flags())
    with waiting(ljprof, [host, 100]) as (process, _):
        running = look(ljprof, "-p", process.pid, name="running.data")
    for capture in running, look(ljprof, "--", host, 0):
        rows = holders(capture)
        assert (rows["_G.first"]["entries"], rows["_G.second"]["entries"]) == (10000, 20000)
        assert "2 VMs" in capture.text("report") and "warning" not in capture.process.stderr
        assert ("Most of the memory is not Lua's" in capture.text("report")) == (capture is running)
    facts = running.info()["heap"]
    assert facts["other_bytes"] == pytest.approx(100 << 20, rel=0.05)
    assert facts["copied_bytes"] < 3 * facts["lua_bytes"]


def test_lists_trees_and_chains_of_closures_fold(ljprof):
    capture = look_at_script(ljprof, """
        for i = 1, 2e5 do list = {next = list, value = i .. ""} if list.next then list.next.previous = list end end
        local function grow(depth) return depth > 0 and {left = grow(depth - 1), right = grow(depth - 1)} end
        tree = grow(14)
        for _ = 1, 2e4 do pairs_list = {pairs_list} end
        for _ = 1, 2e4 do local before = chain chain = function() return before end end
    """)
    stacks, rows = capture.stacks(), holders(capture)
    assert max(map(len, stacks)) <= 9 and len(stacks) < 150
    assert stacks[("[globals]", "list", "next", "[table]")] > 2e5 * 100
    assert rows["_G.list"]["entries"] == 2e5 - 1
    assert not rows["_G.list"]["also_held_by"] and not rows["_G.list"]["entries_also_held_by"]
    assert rows["_G.tree"]["objects"] >= 2**14 - 1


def test_data_stays_out_of_the_capture(ljprof):
    capture = look_at_script(ljprof, """
        local function secret(n) return ("terces"):reverse() .. n end
        local function big() return {body = secret("body"):rep(1000)} end
        app = {few = {[secret("alice")] = big()}, many = {}, words = {body = big()}, code = {}}
        for i = 1, 100 do
          app.many[secret(i)], app.words[secret(("x"):rep(i % 30) .. ("y"):rep(i / 30))] = big(), big()
          app.code[i] = loadstring("local t = ... return function() return t, '" .. secret(i) .. "' end")(big())
        end
        _G[secret("0a1b2c3d4e")] = big()
    """)
    content = run(["zstd", "-d"], input=capture.path.read_bytes()[12:], text=False).stdout
    assert b"many" in content and b"secret" not in content
    frames_after_words = {stack[3] for stack in capture.stacks() if stack[1:3] == ("app", "words")}
    assert frames_after_words <= {"[*]", "[key]", "[table]"}


def test_other_holders_are_named_and_weak_ones_are_not(ljprof):
    capture = look_at_script(ljprof, """
        app = {alone = {}, by_id = {}, by_name = {}, cache = setmetatable({}, {__mode = "v"}), deep = {}, shared = {}}
        app.deep.alias = app.shared
        for i = 1, 2000 do
          local user = {i}
          app.by_id[i], app.by_name["user " .. i] = user, user
          app.alone[i], app.shared[i] = {parent = app.alone}, {}
          app.cache[i] = app.alone[i]
        end
    """)
    rows = holders(capture)
    assert rows["_G.app.by_id"]["entries_also_held_by"] == "_G.app.by_name[*]"
    assert rows["_G.app.shared"]["also_held_by"] == "_G.app.deep.alias"
    assert not rows["_G.app.alone"]["also_held_by"] and not rows["_G.app.alone"]["entries_also_held_by"]
    assert rows["_G.app.cache"]["objects"] < 5
    assert "its contents are also held by _G.app.by_name[*]" in capture.text("report")


@pytest.mark.parametrize("jit", ["-jon", "-joff"])
def test_locals_of_running_code_are_named(ljprof, jit):
    script = ljprof.script("""
        local function spin()
          local rows = {}
          for i = 1, 1e4 do rows[i] = {} end
          io.write("ready\\n") io.stdout:flush()
          local function inner() local text = ("x"):rep(1e6) while #text > 0 do rows[1][1] = #text end end
          inner()
        end
        spin()
    """)
    with waiting(ljprof, ["luajit", jit, script]) as (process, _):
        wait_until(lambda: look(ljprof, "-p", process.pid).stacks().under("inner", "local text") > 1e6, "the loop", 20)
        assert look(ljprof, "-p", process.pid).stacks().under("[main thread]", "spin", "local rows") > 64e4


def test_a_program_that_resizes_and_collects_all_the_time_is_read_right_and_runs_on(ljprof):
    script = ljprof.script("""
        steady = {}
        for i = 1, 2e4 do steady[i] = {i} end
        io.write("ready\\n") io.stdout:flush()
        repeat
          growing = {}
          for i = 1, 3e4 do growing[i], growing["key " .. i + math.random()] = i, {i} end
        until os.remove("stop")
        print(#steady, #growing)
    """)
    with waiting(ljprof, ["luajit", script]) as (process, _):
        looks = [json.loads(look(ljprof, "--json", "-p", process.pid).process.stdout) for _ in range(8)]
        (ljprof.folder / "stop").touch()
        assert process.communicate() == ("20000\t30000\n", "") and process.returncode == 0
    steady = [row["objects"] for rows in looks for row in rows if row["name"] == "_G.steady"]
    assert steady == [20001] * 8


def test_types_are_counted_and_every_reader_takes_a_heap(ljprof):
    capture = look_at_script(ljprof, """
        kept = {}
        for i = 1, 1000 do kept[i] = {newproxy(), require("ffi").new("char[1000]"), coroutine.create(print)} end
    """)
    types = {row["name"]: row for row in capture.json("report", "--by", "type", "--focus", "^kept$")}
    assert {name: row["objects"] for name, row in types.items()} == {
        "table": 1001, "userdata": 1000, "cdata": 1000, "thread": 1000}
    assert types["cdata"]["bytes"] == 1000 * (1000 + 16)
    assert (capture.info()["mode"], capture.info()["unit"]) == ("heap", "bytes")
    assert "kept" in capture.text("report", "--tree") and "kept" in capture.text("report", "--functions")
    assert f"{capture.stacks().total():,} bytes" in capture.text("export", "--format", "svg", "-o", "-")
    speedscope = json.loads(capture.text("export", "--format", "speedscope", "-o", "-"))["profiles"][0]
    assert (speedscope["unit"], speedscope["endValue"]) == ("bytes", capture.stacks().total())
    assert b"inuse_space" in run(["gzip", "-d"], text=False, input=capture.run(
        "export", "--format", "pprof", "-o", "-", text=False).stdout).stdout


def test_too_little_memory_is_refused_before_anything_stops(ljprof):
    def switches():
        return [line for line in Path(f"/proc/{process.pid}/status").read_text().split("\n") if "ctxt" in line]

    with waiting(ljprof, ["luajit", "-e", 'kept = require("ffi").new("char[?]", 2e8)' + WAIT]) as (process, _):
        wait_until(lambda: "\nState:\tS" in Path(f"/proc/{process.pid}/status").read_text(), "the read")
        before = switches()
        refused = look(ljprof, "-p", process.pid, status=1,
                       preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (150 << 20, 150 << 20)))
        assert "the process was not stopped" in refused.process.stderr and switches() == before
    assert not refused.path.exists()


def test_a_failed_look_says_why_and_keeps_the_old_capture(ljprof):
    old = ljprof.folder / "heap.data"
    old.write_text("old")
    with waiting(ljprof, [sys.executable, "-c", "print(flush=True); input()"]) as (process, _):
        assert "has no LuaJIT" in look(ljprof, "-p", process.pid, status=1).process.stderr
    assert "ran no LuaJIT" in look(ljprof, "--", "true", status=125).process.stderr
    assert "cannot run" in look(ljprof, "--", "./absent", status=127).process.stderr
    assert "heap.data" in look(ljprof, "--core", "heap.data", status=1).process.stderr
    assert "give one of" in look(ljprof, status=2).process.stderr
    assert old.read_text() == "old"
