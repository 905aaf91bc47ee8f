"""The agent takes memory when it needs it. What counts is address space: 'ulimit -v' and mlockall go by that."""

import re
import shutil
from pathlib import Path

from harness import AGENT, ARCH, BUILD, LJPROF, Capture, ordinary_user, run, started, wait_until
from harness.programs import HOST, WORK, ask, steps

MEGABYTE = 1024
BUFFER = 256
# On arm64 each library's segments are 64 KB apart, and pages may be as large.
PAUSED = {"x86_64": MEGABYTE, "arm64": 2 * MEGABYTE}[ARCH]


def kilobytes(process):
    return ask(process, 'work(0.05) return io.open("/proc/self/status"):read("*a"):match("VmSize:%s*(%d+)")')


def test_an_agent_reserves_little_before_while_and_after_it_records(ljprof):
    with steps(ljprof) as process:
        alone = kilobytes(process)
    with steps(ljprof, LJPROF, "record", "--") as process:
        assert kilobytes(process) - alone < 4 * MEGABYTE + BUFFER
    with steps(ljprof, LJPROF, "record", "--paused", "--") as process:
        paused = kilobytes(process)
        assert paused - alone < PAUSED
        with started([LJPROF, "record", "-p", process.pid], cwd=ljprof.folder) as recorder:
            wait_until(lambda: kilobytes(process) > paused + BUFFER, "a buffer")
            recorder.terminate()
            recorder.wait()
        wait_until(lambda: kilobytes(process) - alone < PAUSED, "the buffer to be given back")


def test_an_ordinary_user_can_lock_all_memory(unprivileged_ljprof):
    ljprof = unprivileged_ljprof
    command = ["prlimit", f"--memlock={8 << 20}", shutil.copy(HOST, ljprof.folder), "locked_memory"]
    control = run(command, **ordinary_user())
    capture = ljprof.record(command)
    assert capture.process.stdout == control.stdout
    assert capture.stacks().under("work") > 100 and capture.info()["lost"] == 0


def test_a_recording_that_starts_after_mlockall_leaves_little_resident(ljprof):
    with steps(ljprof) as process:
        assert ask(process, 'ffi = require("ffi") ffi.cdef("int mlockall(int);") return ffi.C.mlockall(2)') == 0
        ask(process, f"assert(dofile([[{BUILD}/ljprof.lua]]).start())")
        mapped = set(re.findall(r"(\d+)\s+/SYSV", Path(f"/proc/{process.pid}/maps").read_text()))
        rows = [line.split() for line in Path("/proc/sysvipc/shm").read_text().splitlines()]
        resident = [int(row[rows[0].index("rss")]) for row in rows[1:] if row[1] in mapped]
        assert len(resident) == 2 and sum(resident) < 5 << 20


def test_a_program_near_its_limit_on_address_space_runs_and_is_profiled(ljprof):
    limit = ["prlimit", f"--as={200 << 20}"]
    command = ["luajit", "-e", WORK + "kept = {} for i = 1, 150 do kept[i] = ('x'):rep(2^20) .. i end work(0.1)"]
    run([*limit, *command])
    run([*limit, "env", f"LD_PRELOAD={AGENT}", "LJPROF_PAUSED=1", *command])
    assert ljprof.record([*limit, *command]).stacks().under("work") > 50
    run([*limit, LJPROF, "record", "--", *command], cwd=ljprof.folder)
    assert Capture(ljprof.folder / "ljprof.data").stacks().under("work") > 50


def test_a_limit_too_low_to_join_is_named_and_harms_nothing(ljprof):
    capture = ljprof.record(["prlimit", f"--as={50 << 20}", "luajit", "-e", "print(7)"])
    assert capture.process.stdout == "7\n" and "ulimit -v" in capture.process.stderr
