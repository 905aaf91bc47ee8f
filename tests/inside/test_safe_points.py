"""Reaching into a VM, and --precise."""

import pytest
from harness import Capture, assert_share, compile_c, luajit_flags, run
from harness.inside import FIXTURES, luajit_host, run_lua
from harness.workloads import check_workload


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    return compile_c(FIXTURES / "plain_host.c", tmp_path_factory.mktemp("host") / "plain_host", *luajit_flags())


@pytest.mark.parametrize("options, verdict", [([], "untouched"), (["--zone-times"], "untouched"),
                                              (["--precise"], "touched"), (["--mode", "alloc"], "touched")])
def test_nothing_is_written_to_a_vm_unless_an_option_asks(ljprof, host, options, verdict):
    assert ljprof.record([host, "untouched"], *options).process.stdout == verdict + "\n"


def test_a_vm_found_by_a_sample_keeps_its_hook_and_every_call_of_it(ljprof, host):
    capture = ljprof.record([host, "hooked-vm"], "--mode", "alloc")
    assert capture.process.stdout == run([host, "hooked-vm"]).stdout
    assert capture.stacks().under("make") > 10e6


def test_a_count_hook_that_is_due_is_called_wherever_the_sample_lands(ljprof, host):
    capture = ljprof.record([host, "hooked-vms"], "--mode", "alloc")
    assert capture.process.stdout.splitlines()[-1] == run([host, "hooked-vms"]).stdout.splitlines()[-1]
    assert capture.stacks().under("make") > 10e6


def test_a_host_that_hides_the_lua_api_runs_and_the_capture_says_what_is_missing(ljprof):
    hidden = compile_c(FIXTURES / "plain_host.c", ljprof.folder / "hidden", *luajit_flags(link=False),
                       "-l:libluajit-5.1.a", "-lm")
    capture = ljprof.record([hidden, "untouched"], "--precise")
    assert capture.process.stdout == "untouched\n"
    assert "does not export the Lua API" in capture.run("report").stderr


@pytest.mark.parametrize("name", ["luajit-nogc64", "luajit-openresty"])
def test_precise_splits_straight_code_in_other_builds(name):
    check_workload("straight", "-F", 10000, luajit=luajit_host(name), seconds=0.5)


def test_precise_recompiles_older_traces_and_stop_takes_its_guards_out(ljprof):
    # A sample lands after the instruction that took the time, so the last step of each function counts for the code
    # that follows it. The functions are long enough for one step to matter little.
    step = "x = sqrt(x + 7) "
    done = run_lua(ljprof, f"""
        local ljprof, util, sqrt = require("ljprof"), require("jit.util"), math.sqrt
        local function long(x) {step * 48} return x end
        local function short(x) {step * 16} return x end
        local function loop(count)
          local x = 1
          for _ = 1, count do x = short(long(x)) end
          local trace = 1 -- the functions may get hot before the loop
          while util.traceinfo(trace).linktype ~= "loop" do trace = trace + 1 end
          print(util.traceinfo(trace).nexit)
        end
        loop(1000)
        assert(ljprof.start {{ precise = true, frequency = 4000 }})
        loop(2e6)
        assert(ljprof.stop())
        loop(1000)
    """)
    before, during, after = map(int, done.stdout.split())
    assert before == after < during
    capture = Capture(ljprof.folder / "ljprof.data")
    stacks = capture.stacks()
    assert_share(stacks.under("long"), stacks.under("loop"), 0.75, capture.info()["independent_samples"], slack=0.03)


def test_instruments_leave_a_vm_by_themselves_when_the_recording_ends(ljprof):
    capture = ljprof.record_lua("""
        local util = require("jit.util")
        local function step(x) return x + 1 end
        local function exits()
          jit.flush()
          local x = 0
          for _ = 1, 1000 do x = step(x) end
          for trace = 1, 10 do
            if util.traceinfo(trace).linktype == "loop" then return util.traceinfo(trace).nexit end
          end
        end
        jit.off(true)
        local during, deadline = exits(), os.time() + 60
        repeat collectgarbage() until exits() < during or os.time() > deadline
        print(exits() < during)
    """, "--precise", "--duration", 0.3)
    assert capture.process.stdout == "true\n"


def test_precise_leaves_the_hosts_jit_p_working(ljprof):
    capture = ljprof.record_lua("""
        local profile, samples = require("jit.profile"), 0
        profile.start("li1", function(_, count) samples = samples + count end)
        local x = 0
        repeat for i = 1, 1e6 do x = (x + i) % 7 end until samples > 20
        profile.stop()
    """, "--precise")
    assert capture.stacks().under("<main>") > 10
