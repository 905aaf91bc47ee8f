"""--mode alloc."""

import math
import signal
from pathlib import Path

import pytest
from harness import AGENT, ROOT, Capture, compile_c, find_host, luajit_flags, run, started, wait_until
from harness.inside import FIXTURES, luajit_host, run_lua
from harness.statistics import STANDARD_ERRORS
from harness.workloads import check_workload

# These programs take thousands of samples in a burst, so the ring must hold them until the recorder gets to run.
ALLOC = "--mode", "alloc", "--buffer-size", 4096


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    return compile_c(FIXTURES / "plain_host.c", tmp_path_factory.mktemp("host") / "plain_host", *luajit_flags())


def assert_bytes(seen, truth, interval):
    """Independent draws would be noisier than ljprof's, so their bound holds all the more."""
    assert abs(seen - truth) <= STANDARD_ERRORS * math.sqrt(truth * interval) + interval


@pytest.mark.parametrize("name, flags", [("luajit-debian", []), ("luajit-debian", ["-joff"]),
                                         ("luajit-nogc64", []), ("luajit-openresty", [])])
def test_bytes_are_divided_as_the_collector_counts_them(name, flags):
    check_workload("allocs", luajit=[*luajit_host(name), *flags], seconds=0.7)


def test_allocations_in_a_trace_have_their_line_and_leave_the_trace_alone(ljprof):
    capture = ljprof.record_lua("""
        local kept, aborts = {}, 0
        jit.attach(function(what) aborts = aborts + (what == "abort" and 1 or 0) end, "trace")
        collectgarbage("stop")
        local function pair(i) return { i, i } end
        for i = 1, 3e5 do
          kept[1] = pair(i)
          kept[2] = { i, i }; kept[3] = { i, i }; kept[4] = { i, i }
        end
        assert(aborts == 0)
    """, *ALLOC, "--alloc-interval", 16384)
    lines = {row["line"]: row["samples"] for row in capture.json("report", "--lines")}
    assert_bytes(lines[4], (lines[4] + lines[7]) / 4, 16384)
    assert capture.stacks("--state", "trace").total() > 0.98 * capture.stacks().total()
    assert capture.stacks().at("pair") == lines[4]


def test_a_pattern_as_long_as_the_interval_gets_no_bias(ljprof):
    capture = ljprof.record_lua("""
        local new = require("table.new")
        local function small() kept = new(1000, 0) end
        local function large() kept = new(3000, 0) end
        local function bytes(fn) local before = collectgarbage("count") fn() return collectgarbage("count") - before end
        jit.off()
        collectgarbage("stop")
        print(bytes(small) * 1024, bytes(large) * 1024)
        collectgarbage("restart")
        for _ = 1, 1999 do small() large() end
    """, *ALLOC, "--alloc-interval", 32144)
    small, large = map(int, capture.process.stdout.split())
    assert small + large == 32144
    assert_bytes(capture.stacks().under("small"), 2000 * small, 32144)
    assert_bytes(capture.stacks().under("large"), 2000 * large, 32144)


def test_the_first_allocation_of_a_static_host_is_seen(ljprof):
    capture = ljprof.record(["luajit", "-e", "local text = ('x'):rep(1e6)"], *ALLOC, "--alloc-interval", 1000)
    stacks = capture.stacks()
    assert stacks.under("string.rep") >= 1e6 and stacks.incomplete() <= 0.01 * stacks.total()


LEAKY = """
    local cache = {}
    local function leak(i) cache[#cache + 1] = ("x"):rep(1000) .. i end
    local function churn(i) garbage = { ("y"):rep(10000) .. i } end
    local function dropped() local list = {} for i = 1, 1e5 do list[i] = { i } end return list end
    local function shrinks() return #("z"):rep(2e7) end
    local list = dropped()
    shrinks()
    collectgarbage()
    list = nil
    for i = 1, 10000 do leak(i) churn(i) end
"""


def test_live_shows_the_leak_and_no_garbage_though_the_vm_is_closed_at_exit(ljprof):
    capture = ljprof.record_lua(LEAKY, *ALLOC, "--alloc-interval", 16384)
    everything, live = capture.stacks(), capture.stacks("--live")
    assert everything.under("churn") > 5 * everything.under("leak")
    assert live.under("leak") > 0.6 * everything.under("leak")
    assert live.under("churn") + live.under("dropped") < 0.05 * live.under("leak")


def test_after_a_full_collection_live_is_what_the_collector_counts(ljprof):
    done = run_lua(ljprof, """
        local ljprof = require("ljprof")
        local function settled() for _ = 1, 30 do collectgarbage() end return collectgarbage("count") * 1024 end
        local before = settled()
        assert(ljprof.start { mode = "alloc", alloc_interval = 4096, buffer_size = 16384 })
    """ + LEAKY + """
        print(settled() - before)
        assert(ljprof.stop() and #cache > 0)
    """)
    assert_bytes(Capture(ljprof.folder / "ljprof.data").stacks("--live").total(), int(done.stdout), 4096)


def test_one_collection_judges_what_was_allocated_since_the_last(ljprof):
    capture = ljprof.record_lua("""
        local function keep() kept = {} for i = 1, 1e5 do kept[i] = { i } end end
        local function drop() for i = 1, 1e5 do dropped = { i } end end
        collectgarbage("stop")
        keep()
        drop()
        collectgarbage()
    """, *ALLOC, "--alloc-interval", 65536)
    everything, live = capture.stacks(), capture.stacks("--live")
    assert live.under("keep") > 0.9 * everything.under("keep") > 0
    assert live.under("drop") < 0.05 * everything.under("drop")


def test_an_object_that_survived_only_for_its_finalizer_is_not_live(ljprof):
    capture = ljprof.record_lua("""
        local ffi, model = require("ffi"), newproxy(true)
        getmetatable(model).__gc = function() end
        local function userdata() return (newproxy(model)) end
        local function cdata() return (ffi.gc(ffi.new("char[64]"), getmetatable(model).__gc)) end
        local function keep(make) for _ = 1, 2e4 do kept[#kept + 1] = make() end end
        local function drop(make) for _ = 1, 2e4 do make() end end
        jit.off()
        collectgarbage("stop")
        kept = {}
        keep(userdata) keep(cdata) drop(userdata) drop(cdata)
        collectgarbage()
    """, *ALLOC, "--alloc-interval", 16384)
    live = capture.stacks("--live")
    assert live.under("drop", "newproxy") + live.under("drop", "ffi.new") == 0
    assert live.under("keep", "newproxy") > 0.9 * 2e4 * 48 and live.under("keep", "ffi.new") > 0.9 * 2e4 * 80


def test_a_block_freed_by_another_thread_is_not_live(ljprof, host):
    capture = ljprof.record([host, "moved-vm"], *ALLOC, "--alloc-interval", 32768)
    live = capture.stacks("--live")
    assert live.under("keep") > 5e6 and live.under("drop") == 0 < capture.stacks().under("drop")


def test_a_forked_child_has_its_own_allocations_and_its_own_live_blocks(ljprof):
    capture = ljprof.record_lua("""
        local ffi = require("ffi")
        ffi.cdef("int fork(void); int wait(void *);")
        local function fill() local list = {} for i = 1, 1e5 do list[i] = {} end return list end
        local function inherited() kept = fill() end
        local function own() kept = fill() end
        inherited()
        if ffi.C.fork() == 0 then own() else ffi.C.wait(nil) end
        collectgarbage()
        collectgarbage()
    """, *ALLOC, "--alloc-interval", 32768)
    live = capture.stacks("--live")
    assert len(capture.info()["processes"]) == 2
    assert live.under("own") == pytest.approx(live.under("inherited"), rel=0.1) and live.under("own") > 5e6


def cpu_seconds(pid):
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


def test_a_running_program_can_be_attached_to_twice(ljprof):
    script = ljprof.script("""
        local function litter(i) kept = { i } end
        print("ready") io.stdout:flush()
        while true do for i = 1, 1e5 do litter(i) end end
    """)
    with started(["luajit", script], env={"LD_PRELOAD": AGENT, "LJPROF_PAUSED": 1}, cwd=ljprof.folder) as program:
        assert program.stdout.readline() == "ready\n"
        for name in "first.data", "second.data":
            with started([ljprof.program, "record", "-p", program.pid, "-o", name, "--mode", "alloc"],
                         cwd=ljprof.folder) as record:
                wait_until((ljprof.folder / name).exists, "the recording")
                enough = cpu_seconds(program.pid) + 0.8
                wait_until(lambda: cpu_seconds(program.pid) > enough, "the program's work")
                record.send_signal(signal.SIGINT)
                assert record.wait() == 0
            stacks = Capture(ljprof.folder / name).stacks()
            assert stacks.under("litter") > 0.9 * stacks.total() > 0


@pytest.mark.parametrize("scene", ["own-allocator", "wrapped-allocator"])
def test_the_hosts_own_allocator_keeps_working_and_each_byte_counts_once(ljprof, host, scene):
    capture = ljprof.record([host, scene], *ALLOC, "--alloc-interval", 32768)
    assert capture.stacks().total() == pytest.approx(int(capture.process.stdout), rel=0.02)


def test_ten_thousand_vms_leave_memory_flat(ljprof, host):
    capture = ljprof.record([host, "many-vms"], *ALLOC, "--alloc-interval", 65536)
    early_size, early_resident, late_size, late_resident = map(int, capture.process.stdout.split())
    assert late_size - early_size < 1024 and late_resident - early_resident < 200
    assert capture.stacks().under("string.rep") > 10000 * 30000
    assert capture.stacks("--live").total() < 1e6


@pytest.mark.parametrize("name", ["nginx", "nvim-conda", "tarantool", "sysbench"])
def test_a_real_host_runs_with_every_instrument_and_shows_its_allocations(ljprof, name):
    find_host(name)
    capture = Capture(ljprof.folder / "host.data")
    options = *ALLOC, "--alloc-interval", 4096, "--precise", "--jit-events"
    run([ROOT / "tests/hosts/run", name, ljprof.program, "record", "-o", capture, *options, "--"], env={"SECS": 1})
    stacks = capture.stacks()
    assert stacks.total() > 200_000 and stacks.incomplete() <= 0.01 * stacks.total()


def test_the_cost_that_a_capture_gives_covers_every_sample(ljprof):
    capture = ljprof.record_lua("for i = 1, 1e5 do last = { i } end", *ALLOC, "--alloc-interval", 10000)
    assert capture.info()["cost"]["handler_calls"] >= capture.info()["independent_samples"] > 300
    assert "taking stacks inside the program" in capture.text("info")
