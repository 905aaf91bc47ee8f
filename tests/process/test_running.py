"""A program that is already running, and one that is profiled all the time."""

import contextlib
import os
import re
import signal
import tempfile
from pathlib import Path

import pytest
from harness import AGENT, LJPROF, ROOT, Capture, ordinary_user, run, started, wait_until
from harness.programs import WORK, ask, steps

PAUSED = {"LD_PRELOAD": AGENT, "LJPROF_PAUSED": "1"}
FORK = "local ffi = require('ffi') ffi.cdef('int fork(void); int wait(int *); int getpid(void); void closefrom(int);') "


@contextlib.contextmanager
def attached(ljprof, pid, name, *options):
    """Records from when the block begins until it ends."""
    with started([ljprof.program, "record", "-p", pid, "-o", name, *options], **ljprof.options) as recorder:
        assert "until it ends or Ctrl-C" in recorder.stderr.readline()
        yield Capture(ljprof.folder / name)
        recorder.send_signal(signal.SIGINT)
        assert recorder.wait() == 0


def resources(pid):
    """Its descriptors, timers and perf events."""
    process = Path(f"/proc/{pid}")
    timers = (process / "timers").read_text().count("ID:")
    return sorted(os.listdir(process / "fd")), timers, (process / "maps").read_text().count("perf_event")


@pytest.mark.parametrize("start", ["record", "variable"])
def test_a_paused_program_is_recorded_as_often_as_one_likes_and_only_then(ljprof, start):
    prefix, env = ([LJPROF, "record", "--paused"], {}) if start == "record" else ([], PAUSED)
    with steps(ljprof, *prefix, env=env) as process:
        ask(process, FORK + "ffi.C.closefrom(3) function before() work(0.1) return 1 end before()")
        idle = resources(process.pid)
        assert not (ljprof.folder / "ljprof.data").exists()
        for round, frequency in enumerate([999, 5000, 999]):
            with attached(ljprof, process.pid, f"{round}.data", "-F", frequency) as capture:
                ask(process, f"function round{round}() work(0.3) return 1 end round{round}()")
            ask(process, "before()")
            stacks = capture.stacks()
            assert capture.info()["complete"] and stacks.incomplete() <= 2
            assert 0.25 * frequency < stacks.total() < 0.32 * frequency
            assert stacks.under(f"round{round}", "work") > 0.9 * (stacks.total() - stacks.at("[kernel]"))
            assert resources(process.pid) == idle


def test_attaching_covers_descendants_and_not_the_parent(ljprof):
    with steps(ljprof, env=PAUSED) as process:
        busy_parent = "function parent() work(0.3) return 1 end parent() ffi.C.wait(nil) os.exit(0)"
        child = int(ask(process, FORK + f"if ffi.C.fork() ~= 0 then {busy_parent} end return ffi.C.getpid()"))
        ljprof.script(WORK + "local function grandchild() work(0.2) return 1 end grandchild()", "other.lua")
        with attached(ljprof, child, "x.data") as capture:
            ask(process, "work(0.1) os.execute('luajit other.lua')")
    assert capture.stacks().under("grandchild") > 150
    assert {entry["pid"] for entry in capture.info()["processes"]} >= {child}
    assert process.pid not in {entry["pid"] for entry in capture.info()["processes"]}


def test_attaching_ends_with_the_duration_or_the_process(ljprof):
    with steps(ljprof, env=PAUSED) as process:
        ask(process, "")
        assert "only waited" in ljprof.run("record", "-p", process.pid, "-d", 0.1).stderr
        with started([LJPROF, "record", "-p", process.pid], cwd=ljprof.folder) as recorder:
            recorder.stderr.readline()
            process.communicate("work(0.2)\n")
            assert recorder.wait() == 0
    assert Capture(ljprof.folder / "ljprof.data").stacks().under("work") > 130


def test_a_process_that_has_hung_since_before_the_attach_shows_where_it_waits(ljprof):
    with steps(ljprof, env=PAUSED) as process:
        ask(process, "function hang() print(1) return io.read() and 2 end return hang() + 1")
        ljprof.run("record", "-p", process.pid, "--mode", "wall", "-d", 1)
    capture = Capture(ljprof.folder / "ljprof.data")
    assert capture.stacks().under("<main>", "hang", "io.read", "read") > 0.9 * capture.stacks().total() > 0
    assert [entry["command"] for entry in capture.info()["processes"]] == ["luajit app.lua"]


def test_a_second_recorder_is_refused_until_the_first_is_gone(ljprof):
    with steps(ljprof, env=PAUSED) as process:
        ask(process, "")
        with started([LJPROF, "record", "-p", process.pid], cwd=ljprof.folder) as first:
            first.stderr.readline()
            ask(process, "work(0.05)")
            refusal = ljprof.run("record", "-p", process.pid, "--sampler", "agent", "-o", "x.data", status=125).stderr
            assert f"already being recorded, by process {first.pid}" in refusal
            first.kill()
        with attached(ljprof, process.pid, "x.data") as capture:
            ask(process, "work(0.2)")
    assert capture.stacks().under("work") > 130


def test_a_process_without_the_agent_is_told_how_to_get_one(ljprof):
    with steps(ljprof) as process:
        ask(process, "")
        refusal = ljprof.run("record", "-p", process.pid, "--sampler", "agent", status=125).stderr
        assert "ljprof record --paused" in refusal
        assert ask(process, "return 7") == 7
    assert "there is no process" in ljprof.run("record", "-p", process.pid, status=125).stderr
    assert not (ljprof.folder / "ljprof.data").exists()


def test_only_the_same_user_or_root_may_attach(unprivileged_ljprof):
    """Where the tests are not root, a process that cannot be dumped is as closed as another user's."""
    ljprof = unprivileged_ljprof
    paused = PAUSED | {"LD_PRELOAD": ljprof.agent}
    with steps(ljprof, env=paused, **ordinary_user()) as own:
        ask(own, "")
        ljprof.run("record", "-p", own.pid, "-d", 0.05)
        run([LJPROF, "record", "-p", own.pid, "-d", 0.05, "-o", "by-tests.data"], cwd=ljprof.folder)
    with steps(ljprof, env=paused) as other:
        undumpable = "local ffi = require('ffi') ffi.cdef('int prctl(int, long);') ffi.C.prctl(4, 0)"
        ask(other, "" if os.geteuid() == 0 else undumpable)
        assert "sudo" in ljprof.run("record", "-p", other.pid, "-d", 0.05, status=125).stderr


def test_a_paused_nginx_under_load_is_recorded_three_times_and_fails_no_request(ljprof):
    """tests/hosts/run checks the requests and the log. Its workers drop root, and are reloaded halfway."""
    command = [ROOT / "tests" / "hosts" / "run", "nginx", LJPROF, "record", "--paused", "--"]
    with tempfile.TemporaryDirectory() as folder, started(command, env={"SECS": 8, "TMPDIR": folder}) as scenario:
        Path(folder).chmod(0o755)
        master = wait_until(lambda: "".join(path.read_text() for path in Path(folder).glob("*/nginx.pid")), "nginx")
        captures = [Capture(ljprof.folder / f"{number}.data") for number in range(3)]
        for capture in captures:
            ljprof.run("record", "-p", master.strip(), "-d", 1.5, "-o", capture)
        output, messages = scenario.communicate()
    assert scenario.returncode == 0, output + messages
    for capture in captures:
        assert capture.stacks().under("ngx_master_process_cycle", "ngx_http_lua_run_thread", "hot_major") > 10


def rotated(folder, pattern="ljprof-*.data"):
    return [Capture(path) for path in sorted(folder.glob(pattern))]


@pytest.mark.parametrize("start", ["record", "preload"])
def test_rotated_captures_stand_alone_and_lose_no_sample(ljprof, start):
    command = ["luajit", ljprof.script(WORK + "work(1) print(os.clock())")]
    env = {"LJPROF_ROTATE": 0.25, "LJPROF_FREQUENCY": 5000, "LJPROF_TIMER": "perf"}
    if start == "record":
        process = ljprof.run("record", *command, env=env)
    else:
        process = run(command, env=env | {"LD_PRELOAD": AGENT}, cwd=ljprof.folder)
    captures = rotated(ljprof.folder)
    profiles = [capture.stacks() for capture in captures]
    assert len(captures) >= 4 and not (ljprof.folder / "ljprof.data").exists()
    assert all(re.fullmatch(r"ljprof-\d{8}T\d{6}\.\d{3}Z\.data", capture.path.name) for capture in captures)
    assert all(capture.info()["complete"] for capture in captures)
    for stacks in profiles:
        walked = stacks.total() - stacks.at("[kernel]")
        assert walked < 100 or stacks.under("<main>", "work") > 0.5 * walked
    assert sum(stacks.total() for stacks in profiles) == pytest.approx(5000 * float(process.stdout), rel=0.02)


def test_on_rotate_gets_each_path_as_an_argument_and_never_as_shell_text(ljprof):
    name = "a b'; touch injected; $(touch injected).data"
    process = ljprof.run("record", "-q", "-o", name, "--rotate", 0.1, "--on-rotate", "sleep 0.1; printf '%s\\n' >>log",
                         "luajit", "-e", WORK + "work(0.5)")  # fmt: skip
    paths = [str(capture.path) for capture in rotated(ljprof.folder, "*.data")]
    assert len(paths) >= 3 and (ljprof.folder / "log").read_text().splitlines() == paths
    assert not (ljprof.folder / "injected").exists() and process.stderr == ""


def test_on_rotate_has_all_processors_though_the_recorder_avoids_the_programs(ljprof):
    core = min(os.sched_getaffinity(0))
    ljprof.run("record", "--sampler", "outside", "--rotate", 0.1, "--on-rotate", ': "$1"; nproc >>log',
               "taskset", "-c", core, "luajit", "-e", WORK + "work(0.4)")  # fmt: skip
    assert set((ljprof.folder / "log").read_text().split()) == {str(len(os.sched_getaffinity(0)))}


def test_a_failing_on_rotate_is_reported_and_recording_goes_on(ljprof):
    command = ["luajit", "-e", WORK + "work(0.5)"]
    process = ljprof.run("record", "--rotate", 0.1, "--on-rotate", 'echo "$1"; exit 3', *command)
    captures = rotated(ljprof.folder)
    assert process.stdout == "" and len(captures) >= 3
    assert all(f"failed on {capture} (status 3)" in process.stderr for capture in captures)
