"""Many threads, processes and VMs in one capture, and the clocks that count their time."""

import math
import os
import resource
import shutil

import pytest
from harness import assert_share, compile_c
from harness.programs import HOST, LATE_HOST, WORK
from harness.statistics import STANDARD_ERRORS


def children_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@pytest.mark.parametrize("frequency", [999, 10000])
def test_the_perf_timer_really_fires_as_often_as_asked(ljprof, frequency):
    capture = ljprof.record_lua("""
        local x = 1
        repeat for i = 1, 1e6 do x = (x * 31 + i) % 65521 end until os.clock() > 1
        print(os.clock())
    """, "-F", frequency, "--timer", "perf")
    info, expected = capture.info(), frequency * float(capture.process.stdout)
    assert info["samples"] == pytest.approx(expected, rel=0.03)
    assert info["independent_samples"] > 0.85 * expected


def test_the_posix_timer_keeps_the_weight_of_overruns_and_says_its_true_rate(ljprof):
    capture = ljprof.record_lua(WORK + "work(0.5) print(os.clock())", "-F", 10000, "--timer", "posix")
    info = capture.info()
    assert info["samples"] == pytest.approx(10000 * float(capture.process.stdout), rel=0.08)
    assert info["samples"] - info["overruns"] == pytest.approx(info["independent_samples"], abs=0.02 * info["samples"])
    assert info["independent_samples"] < 0.15 * info["samples"]
    for messages in (capture.process.stderr, capture.run("report").stderr):
        assert " Hz" in messages and "fixed period" in messages and "--timer auto" in messages


def test_page_faults_are_placed_under_the_code_that_caused_them(ljprof):
    stacks = ljprof.record_workload("faults").stacks()
    assert stacks.under("round") > 0.8 * stacks.total()


def test_a_round_rate_does_not_lock_onto_a_loop_of_the_same_period(ljprof):
    stacks = ljprof.record([HOST, "frame_loop"], "-F", 1000, "--timer", "perf").stacks()
    assert_share(stacks.under("major"), stacks.under("major") + stacks.under("minor"), 0.75)


def test_threads_are_told_apart_by_name_and_id(ljprof):
    capture = ljprof.record([HOST, "named_threads"])
    (process,) = capture.info()["processes"]
    threads = {thread["name"]: thread for thread in process["threads"]}
    assert (threads["major"]["samples"], threads["minor"]["samples"]) == pytest.approx((300, 100), rel=0.1)
    for selector in ("minor", threads["minor"]["tid"]):
        stacks = capture.stacks("--thread", selector)
        assert stacks.under("minor") > 60 and stacks.under("major") == 0
    assert capture.stacks("--split", "thread").under("[thread major]", "run_named_job", "major") > 240
    assert not any("run_thread" in frame for frame in capture.stacks().frames())


def test_vms_are_followed_from_thread_to_thread_and_past_their_close(ljprof):
    stacks = ljprof.record([HOST, "moving_vms"], "-F", 2000).stacks()
    assert_share(stacks.under("run_job", "major"), stacks.under("major") + stacks.under("main", "minor"), 0.75)


@pytest.mark.parametrize("timer", ["perf", "posix"])
def test_thousands_of_threads_shorter_than_a_period_get_their_share_and_leak_nothing(ljprof, timer):
    """3,000 threads run for at least 0.4 ms each. The scheduler's tick meets few of them."""
    before = children_seconds()
    capture = ljprof.record([HOST, "short_threads"], "--timer", timer)
    spent = children_seconds() - before
    assert capture.process.stdout == "leaks: 0\ndone\n"
    assert capture.info()["lost"] == 0
    # Each thread's last part of a period counts or not by chance.
    assert 1100 < capture.stacks().total() < 999 * spent + STANDARD_ERRORS * math.sqrt(3000 / 4)
    assert capture.stacks().under("run_job") > (1000 if timer == "perf" else 0)


def test_a_thousand_threads_at_once_each_get_a_ring(ljprof):
    capture = ljprof.record([HOST, "thousand_threads"], "-F", 5000, "--timer", "perf")
    assert "than there are buffers" not in capture.process.stderr
    assert len(capture.info()["processes"][0]["threads"]) > 950
    assert capture.stacks().under("work") > 2000


def test_more_short_processes_than_rings_reuse_them_even_when_killed(ljprof):
    """There are 640 rings at this size."""
    capture = ljprof.record([HOST, "short_processes"], "-F", 10000, "--buffer-size", 512, "--timer", "perf")
    info = capture.info()
    assert capture.process.stdout == "killed 750\ndone\n"
    assert info["lost"] == 0 and len(info["processes"]) > 1400
    assert capture.stacks().under("work") > 1500


@pytest.mark.parametrize("way", ["record", "preload"])
def test_forked_and_executed_children_share_the_capture(ljprof, way):
    ljprof.script(WORK + "local function executed() work(0.2) return 1 end executed()", "child.lua")
    script = ljprof.script(WORK + """
        local ffi = require("ffi")
        ffi.cdef("int fork(void); int wait(int *); int execlp(const char *, const char *, ...);")
        local function forked() work(0.1) return 1 end
        local function parent() work(0.1) return 1 end
        parent()
        local child = ffi.C.fork()
        if child == 0 then forked() os.exit(0) end
        ffi.C.wait(nil)
        print(child)
        io.stdout:flush()
        os.execute("cd / && luajit $OLDPWD/child.lua")
        ffi.C.execlp("luajit", "luajit", "child.lua", nil)
    """)
    capture = getattr(ljprof, way)(["luajit", script])
    stacks, child = capture.stacks(), capture.stacks("--pid", capture.process.stdout.strip())
    assert capture.info()["complete"] and len(capture.info()["processes"]) == 4
    assert [stacks.under(name) for name in ("parent", "forked", "executed")] == pytest.approx([100, 100, 400], rel=0.35)
    assert (child.under("forked"), child.under("parent")) == (stacks.under("forked"), 0)


@pytest.mark.parametrize("way", ["record", "preload"])
def test_a_luajit_that_is_loaded_late_and_again_is_found_on_an_older_thread(ljprof, way):
    capture = getattr(ljprof, way)([LATE_HOST, WORK + "work(0.2)"])
    assert capture.process.stdout == "failed: 0\n" * 2
    assert capture.stacks().under("run_twice", "<main>", "work") > 320


def test_a_program_started_after_a_change_of_user_is_reported_as_missing(unprivileged_ljprof, ljprof):
    """Only root can change its user; anyone else stays who they are, and is recorded."""
    is_root = os.geteuid() == 0
    drop = ["setpriv", "--reuid=65534"] if is_root else []
    code = WORK + "work(0.1)"
    ljprof.program = unprivileged_ljprof.program
    capture = ljprof.record([*drop, "env", "luajit", "-e", code])
    assert ("changed its user" in capture.process.stderr, capture.stacks().under("work") > 0) == (is_root, not is_root)


def test_libraries_that_are_loaded_without_end_keep_their_names_and_are_closed_again(ljprof):
    filler = "".join(f"void filler_{number}(void) {{}}" for number in range(1000))
    for name in "even", "odd":
        compile_c(f"{filler} void {name}(void) {{ for (volatile int i = 0; i < 1000000; i++); }}",
                  ljprof.folder / f"{name}.so", "-O0")
    for number in range(600):
        shutil.copy(ljprof.folder / ("odd.so" if number % 2 else "even.so"), ljprof.folder / f"{number}.so")
    capture = ljprof.record_lua("""
        local ffi = require("ffi")
        ffi.cdef("void even(void); void odd(void);")
        local function calls_even(library) library.even() return true end
        local function calls_odd(library) library.odd() return true end
        local recorder = io.open("/proc/self/status"):read("*a"):match("PPid:%s*(%d+)")
        jit.off()
        for number = 0, 599 do
          if number == 0 or number == 200 or number == 599 then
            os.execute("sleep 0.3; grep RssAnon /proc/" .. recorder .. "/status")
          end
          local call = number % 2 == 0 and calls_even or calls_odd
          call(ffi.load("./" .. number .. ".so"))
          collectgarbage()
        end
    """, "-F", 5000)
    first, middle, last = map(int, capture.process.stdout.split()[1::3])
    assert last - middle < (middle - first) / 2
    stacks = capture.stacks()
    assert stacks.under("calls_even", "even") > 100 and stacks.under("calls_odd", "odd") > 100
    assert stacks.under("calls_even", "odd") == stacks.under("calls_odd", "even") == 0
