"""record --mode wall --coroutines, against the times that programs measure themselves."""

import re
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import BUILD, LJPROF, Capture, find_host, started
from harness.inside import luajit_host

HERE = Path(__file__).parent
WAITS = ("--mode", "wall", "--coroutines")
SAMPLERS = ("agent", "outside")
WITH_SCHEDULER = {"LUA_PATH": f"{HERE}/?.lua;;"}

PRELUDE = """
local ffi = require("ffi")
ffi.cdef([[int clock_gettime(int, long *); int usleep(unsigned);]])
local clock = ffi.new("long[2]")
local function now() ffi.C.clock_gettime(1, clock) return tonumber(clock[0]) + tonumber(clock[1]) / 1e9 end
local function pause(seconds) local stop = now() + seconds repeat ffi.C.usleep(200) until now() > stop end
local function start(body) local thread = coroutine.create(body) coroutine.resume(thread) return thread end
"""


def planted_lines(name):
    lines = (HERE / name).read_text().splitlines()
    return {line.partition("-- wait: ")[2]: number for number, line in enumerate(lines, 1) if "-- wait: " in line}


def rows_by_wait(capture, name, *filters):
    rows = {row["line"]: row for row in capture.json("report", "--waits", *filters) if row["file"].endswith(name)}
    return {wait: rows[line] for wait, line in planted_lines(name).items() if line in rows}


def assert_measured(rows, output):
    """`output` has a name and its seconds on each line."""
    truth = {words[0]: float(words[1]) for words in map(str.split, output.splitlines()) if len(words) == 2}
    assert len(truth) >= 3
    assert {wait: rows[wait]["seconds"] for wait in truth} == pytest.approx(truth, rel=0.1)


def seconds_under(capture, *names):
    return capture.stacks().under("[coroutine]", *names) / capture.info()["frequency_hz"]


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_three_planted_waits_stand_at_their_lines_apart_from_idle_workers(ljprof, sampler):
    capture = ljprof.record(["luajit", HERE / "gateway.lua", 4, 50], *WAITS, "--sampler", sampler, env=WITH_SCHEDULER)
    rows = rows_by_wait(capture, "gateway.lua")
    assert_measured(rows, capture.process.stdout)
    assert [wait for wait, row in rows.items() if row["idle"]] == ["idle"]
    assert rows["idle"]["mean_waiting"] == pytest.approx(50, rel=0.2)
    assert rows["upstream"]["typical_ms"] == pytest.approx(200, rel=0.3)
    assert (rows["sleep"]["typical_ms"] or 0) < 100
    assert not capture.stacks("--no-idle").under("idle_worker")
    assert capture.stacks("--no-idle", "--off-cpu").under("[coroutine]", "handle", "call_upstream", "coroutine.yield")
    assert not capture.stacks("--on-cpu").under("[coroutine]")
    summary = capture.text("report")
    assert summary.index("in call_upstream") < summary.index("in idle_worker")


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_thousand_fibers_in_three_kinds_of_wait(ljprof, sampler):
    tarantool, variables = find_host("tarantool")
    capture = ljprof.record([tarantool, HERE / "fibers.lua", 2.5], *WAITS, "--sampler", sampler, env=variables)
    assert_measured(rows_by_wait(capture, "fibers.lua"), capture.process.stdout)


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_nginx_requests_light_threads_and_timers(start_nginx, tmp_path, sampler):
    capture = Capture(tmp_path / "nginx.data")
    if sampler == "agent":
        server = start_nginx(LJPROF, "record", "--paused", "--")
    else:
        server = start_nginx()
    command = [LJPROF, "record", *WAITS, "--sampler", sampler, "-o", capture, "-p", server.pid]
    with started(command) as recorder, ThreadPoolExecutor(8) as clients:
        assert "recording process" in recorder.stderr.readline()
        assert set(clients.map(server.get, ["/request"] * 150)) == {"done\n"}
        recorder.send_signal(signal.SIGINT)
        assert recorder.wait() == 0
    rows = rows_by_wait(capture, "handlers.lua")
    assert_measured(rows, server.get("/waited"))
    assert rows["idle"]["idle"]


def test_neovims_async_code_which_only_a_callback_holds(ljprof):
    nvim, variables = find_host("nvim-debian")
    script = ljprof.script("""
        local waited = 0
        local function sleep(milliseconds)
          local thread = coroutine.running()
          vim.defer_fn(function() coroutine.resume(thread) end, milliseconds)
          coroutine.yield()
        end
        local function load_index()
          for _ = 1, 40 do
            local start = vim.loop.hrtime()
            sleep(75)
            waited = waited + (vim.loop.hrtime() - start) / 1e9
          end
          io.stdout:write(waited)
          vim.cmd("quit")
        end
        coroutine.wrap(load_index)()
        """)
    capture = ljprof.record([nvim, "--clean", "--headless", "-n", "-c", f"luafile {script}"], *WAITS, env=variables)
    assert seconds_under(capture, "load_index", "sleep") == pytest.approx(float(capture.process.stdout), rel=0.15)


@pytest.mark.parametrize("host", ["luajit-openresty", "luajit-nogc64"])
def test_only_coroutines_that_have_yielded_and_can_be_reached_count(ljprof, host):
    capture = ljprof.record_lua(PRELUDE + """
collectgarbage("stop")
local function forever() coroutine.yield() end
local function in_table() forever() end
local function as_key() forever() end
local function wrapped(...) pcall(forever) end
local function child() forever() end
local function parent() local own = start(child) forever() return own end
local function dropped() forever() end
local function weakly_held() forever() end
local function failed() forever() error("the end") end
local weak = setmetatable({}, { __mode = "k" })
local function make_garbage()
  for _ = 1, 100 do start(dropped) weak[start(weakly_held)] = true end
end
make_garbage()
local kept = { { deep = { start(in_table) } }, [start(as_key)] = true, coroutine.wrap(wrapped), start(parent) }
kept[2](1, 2, 3)
for _ = 1, 100 do
  kept[#kept + 1] = coroutine.create(forever)
  kept[#kept + 1] = start(now)
  kept[#kept + 1] = start(failed)
  coroutine.resume(kept[#kept])
end
local began = now()
coroutine.wrap(pause)(1.5)
print(now() - began, #kept)
""", *WAITS, luajit=luajit_host(host))
    truth = float(capture.process.stdout.split()[0])
    names = ["in_table", "as_key", "wrapped", "child", "parent"]
    assert {name: seconds_under(capture, name) for name in names} == pytest.approx(dict.fromkeys(names, truth), rel=0.3)
    assert seconds_under(capture) - sum(seconds_under(capture, name) for name in names) < 0.1 * truth


def test_coroutines_that_live_for_a_millisecond_count_rightly_and_never_with_a_wrong_stack(ljprof):
    capture = ljprof.record_lua(PRELUDE + """
local waited = 0
local function left_inner() coroutine.yield() end
local function right_inner(...) coroutine.yield(...) end
local function left() left_inner() end
local function right() local pad = {} right_inner(pad, 1, 2) end
local tasks, stop, turn = {}, now() + 2, 0
repeat
  turn = turn + 1
  local slot = turn % 5 + 1
  local old = tasks[slot]
  if old then
    coroutine.resume(old.thread)
    waited = waited + now() - old.since
  end
  tasks[slot] = { thread = start(turn % 3 == 0 and left or right), since = now() }
  local due = now() + 0.0002
  repeat until now() > due
until now() > stop
print(waited)
""", *WAITS)
    assert seconds_under(capture) == pytest.approx(float(capture.process.stdout), rel=0.15)
    seen = {tuple(frame.split(" ")[0] for frame in stack) for stack in capture.stacks() if stack[0] == "[coroutine]"}
    assert seen == {("[coroutine]", side, f"{side}_inner", "coroutine.yield") for side in ("left", "right")}


def test_a_subset_of_many_coroutines_keeps_the_totals(ljprof):
    capture = ljprof.record_lua(PRELUDE + """
local function common() coroutine.yield() end
local function rare() coroutine.yield() end
local threads = {}
local first = now()
for i = 1, 10000 do threads[i] = start(i % 10 == 0 and rare or common) end
local began = (first + now()) / 2
pause(3)
print(now() - began, #threads)
""", *WAITS)
    truth = float(capture.process.stdout.split()[0])
    assert seconds_under(capture, "common") == pytest.approx(9000 * truth, rel=0.15)
    assert seconds_under(capture, "rare") == pytest.approx(1000 * truth, rel=0.2)
    assert sum(row["seconds"] for row in capture.json("report", "--waits") if row["idle"]) > 8000 * truth


def test_zones_say_what_the_slow_requests_waited_on(ljprof):
    capture = ljprof.record(["luajit", HERE / "gateway.lua", 2, 5], *WAITS, "--zone-times",
                            env={"LUA_PATH": f"{BUILD}/?.lua;{HERE}/?.lua;;"})
    assert_measured(rows_by_wait(capture, "gateway.lua", "--zone", "request"), capture.process.stdout)
    slow = rows_by_wait(capture, "gateway.lua", "--zone", "request", "--slower-than", "190")
    assert "idle" not in slow
    assert slow["upstream"]["seconds"] > 0.8 * sum(row["seconds"] for row in slow.values())


def test_a_heap_that_was_not_searched_whole_is_named_in_the_report(ljprof):
    script = ljprof.script(PRELUDE + """
local cache = {}
for i = 1, 3e6 do cache[i] = {} end
local threads = { start(function() coroutine.yield() end) }
print("ready") io.stdout:flush() io.read()
return cache, threads
""")
    with started(["luajit", script], cwd=ljprof.folder, stdin=subprocess.PIPE) as host:
        host.stdout.readline()
        ljprof.run("record", *WAITS, "-d", "0.6", "-p", host.pid)
    capture = Capture(ljprof.folder / "ljprof.data")
    assert "coroutines may be missing" in capture.run("report").stderr
    assert seconds_under(capture) > 0


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_waiting_from_before_the_vm_was_found_is_counted_or_said_to_be_missing(ljprof, sampler):
    """The program stops its recorder for a while, as a busy machine might."""
    capture = ljprof.record_lua(PRELUDE + f"""
ffi.cdef("int kill(int, int); int getppid(void);")
ffi.C.kill(ffi.C.getppid(), {signal.SIGSTOP:d})
local began, kept = now(), start(function() coroutine.yield() end)
pause(0.3)
ffi.C.kill(ffi.C.getppid(), {signal.SIGCONT:d})
pause(0.7)
print(now() - began, kept)
""", *WAITS, "--sampler", sampler)
    told = re.search(r"up to the first (\d+) ms of coroutines' waiting", capture.run("report").stderr)
    missing = int(told[1]) / 1000 if told else 0
    truth, counted = float(capture.process.stdout.split()[0]), seconds_under(capture)
    assert 0.9 * truth - missing < counted < 1.1 * truth


def test_each_rotated_capture_has_its_own_waits(ljprof):
    ljprof.run("record", *WAITS, "--rotate", "0.5", "-o", "part.data", "--", "luajit", HERE / "gateway.lua", 2, 5,
               env=WITH_SCHEDULER)
    parts = sorted(ljprof.folder.glob("part*"))
    assert len(parts) >= 4
    assert rows_by_wait(Capture(parts[2]), "gateway.lua")["idle"]["idle"]


def test_coroutines_need_wall_mode(ljprof):
    assert "--mode wall" in ljprof.run("record", "--coroutines", "--", "luajit", "-v", status=2).stderr


def test_waits_that_leave_the_same_stack_are_given_only_a_bound(ljprof):
    capture = ljprof.record_lua(PRELUDE + """
local function nap() coroutine.yield() end
jit.off()
local function alike() while true do nap() ffi.C.usleep(20000) end end
local function counted() for _ = 1, 1e9 do nap() end end
local threads = { start(alike), start(counted) }
for _ = 1, 20 do
  pause(0.03)
  for _, thread in ipairs(threads) do coroutine.resume(thread) end
end
""", *WAITS)
    rows = {row["function"].split()[0]: row["may_be_shorter"] for row in capture.json("report", "--waits")}
    assert rows == {"alike": True, "counted": False}
