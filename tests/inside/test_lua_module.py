"""Starting and stopping from Lua."""

import json
import shutil

import pytest
from harness import AGENT, BUILD, ROOT, Capture, assert_share, find_host, run
from harness.inside import FIXTURES, WITH_MODULE, run_lua

TWO_PARTS = """
    local ljprof, work = require("ljprof"), require("work")
    local function before() work.burn(0.1) end
    local function first() work.burn(0.2) end
    local function second() work.burn(0.2) end
    before()
    assert(ljprof.start { output = "first.data" })
    first()
    assert(ljprof.stop())
    os.execute("cp first.data copy.data")
    before()
    assert(ljprof.start { output = "second.data", frequency = 2000, stacks = "lua" })
    second()
    assert(ljprof.stop())
"""


@pytest.mark.parametrize("env", [{}, {"LD_PRELOAD": AGENT, "LJPROF_PAUSED": 1}], ids=["plain", "preloaded"])
def test_each_capture_holds_its_part_and_is_whole_when_stop_returns(ljprof, env):
    assert run_lua(ljprof, TWO_PARTS, env=env).stderr == ""
    for name, part, other, frequency in ("copy", "first", "second", 999), ("second", "second", "first", 2000):
        capture = Capture(ljprof.folder / f"{name}.data")
        info, stacks = capture.info(), capture.stacks()
        assert info["complete"] and info["frequency_hz"] == frequency
        assert stacks.under(part) > 0.8 * 0.2 * frequency
        assert stacks.under("before") == stacks.under(other) == 0
    assert sorted(path.name for path in ljprof.folder.glob("*.data*")) == ["copy.data", "first.data", "second.data"]


def test_loading_the_module_records_nothing_and_sets_no_global(ljprof):
    run_lua(ljprof, """
        setmetatable(_G, { __newindex = function(_, name) error(name) end })
        assert(require("ljprof").counters().samples == 0)
    """)
    assert [path.name for path in ljprof.folder.iterdir()] == ["app.lua"]


@pytest.mark.parametrize("options, words", [
    ("{ frequncy = 5 }", "no option 'frequncy'"),
    ("{ frequency = 0 }", "frequency must be a whole number from 1 to 10000"),
    ("{ frequency = 1.5 }", "frequency must be"),
    ("{ mode = 'heap' }", "one of cpu|wall|alloc"),
    ("{ output = {} }", "output must be a string"),
    ("{ output = 'a\\0b' }", "NUL"),
    ("{ output = 'missing/x.data' }", "missing/x.data"),
    ("{ paused = true }", "paused"),
    ("'x.data'", "must be a table"),
])
def test_a_wrong_option_is_an_error_that_changes_nothing(ljprof, options, words):
    done = run_lua(ljprof, f"""
        local ljprof = require("ljprof")
        local started, message = ljprof.start({options})
        assert(started == nil and not ljprof.stop())
        print(message)
        assert(ljprof.start {{ output = "good.data" }} and ljprof.stop())
    """)
    assert words in done.stdout and done.stderr == ""
    assert [path.name for path in ljprof.folder.glob("*.data*")] == ["good.data"]


def test_a_start_just_as_a_duration_ends_waits_for_that_capture_to_be_finished(ljprof):
    run_lua(ljprof, """
        local ljprof = require("ljprof")
        for number = 1, 20 do
          repeat
            local started, message = ljprof.start { output = number .. ".data", duration = 0.03 }
            assert(started or message:find("already recording"), message)
          until started
        end
        assert(ljprof.stop())
    """)
    for number in range(1, 21):
        assert Capture(ljprof.folder / f"{number}.data").info()["complete"]


def test_starting_twice_and_stopping_twice_are_errors_that_change_nothing(ljprof):
    done = run_lua(ljprof, """
        local ljprof, work = require("ljprof"), require("work")
        assert(ljprof.start { output = "one.data" })
        print(ljprof.start { output = "two.data" })
        work.burn(0.1)
        assert(ljprof.stop())
        print(ljprof.stop())
    """)
    again, stopped = done.stdout.splitlines()
    assert again.startswith("nil\talready recording") and stopped.startswith("nil\tnot recording")
    assert not (ljprof.folder / "two.data").exists()
    assert Capture(ljprof.folder / "one.data").stacks().under("work.burn") > 50


def test_counters_agree_with_the_capture(ljprof):
    done = run_lua(ljprof, """
        local ljprof, work = require("ljprof"), require("work")
        assert(ljprof.start() and ljprof.stop() and ljprof.start())
        work.burn(0.2)
        assert(ljprof.counters().samples > 0 and ljprof.stop())
        local counters = ljprof.counters()
        work.spent = counters.states
        work.spent.samples, work.spent.lost, work.spent.overruns = counters.samples, counters.lost, counters.overruns
        work.report()
    """)
    counters, info = json.loads(done.stdout), Capture(ljprof.folder / "ljprof.data").info()
    assert counters["trace"] > 100
    for name in "samples", "lost", "overruns":
        assert counters[name] == info[name]
    assert {state: counters[state] for state in info["states"]} == info["states"]


def test_a_program_that_exits_without_stop_leaves_a_whole_capture(ljprof):
    run_lua(ljprof, 'assert(require("ljprof").start()) require("work").burn(0.1)')
    capture = Capture(ljprof.folder / "ljprof.data")
    assert capture.info()["complete"] and capture.stacks().under("work.burn") > 50


def test_a_thousand_cycles_leak_no_memory_descriptor_timer_or_process(tmp_path):
    done = run(["luajit", FIXTURES / "cycles.lua", 1000], env=WITH_MODULE, cwd=tmp_path)
    early, late = map(json.loads, done.stdout.splitlines())
    assert late.pop("kilobytes") - early.pop("kilobytes") < 200
    assert late == early
    assert Capture(tmp_path / "ljprof.data").info()["complete"]


@pytest.mark.parametrize("host", [
    "luajit-debian", "luajit2-debian", "luajit-conda", "luajit-openresty", "luajit-nogc64", "luajit-nojit",
    "luajit-noffi", "nginx", "nvim-debian", "nvim-conda", "sysbench", "wrk", "tarantool", "love",
])
def test_the_module_and_its_zones_work_in_a_real_host(public_path, host):
    # nginx's workers become another user, who may not be able to read the build.
    find_host(host)
    for built in "ljprof", "libljprof.so", "ljprof.lua":
        shutil.copy(BUILD / built, public_path)
    hosts = public_path / "hosts"
    shutil.copytree(ROOT / "tests" / "hosts", hosts)
    plain = (hosts / "scenario.lua").read_text()
    hosts.joinpath("scenario.lua").write_text((FIXTURES / "recorded_scenario.lua").read_text().replace(
        "@FOLDER@", str(public_path)).replace("-- @SCENARIO@", plain))
    run([hosts / "run", host], env={"SECS": 2 if host == "nginx" else 1}, cwd=public_path)

    capture = Capture(min(public_path.glob("part-*.data"), key=lambda path: path.stat().st_mtime))
    stacks = capture.stacks("--zone", "step")
    major, minor = stacks.under("hot_major"), stacks.under("hot_minor")
    assert_share(major, major + minor, 0.75, draws=capture.info()["independent_samples"], slack=0.05)
    assert capture.info()["complete"] and stacks.incomplete() <= 1 + 0.005 * stacks.total()
