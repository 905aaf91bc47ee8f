"""A shell must see the recorded program stop and go on as it would without ljprof."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from harness import LJPROF, Capture, wait_until
from harness.programs import STEPS, ask


@pytest.fixture
def job(ljprof):
    """As a shell starts it: in a group of its own, in the shell's session."""
    command = [LJPROF, "record", "-q", "--", "luajit", ljprof.script(STEPS)]
    with subprocess.Popen(command, cwd=ljprof.folder, process_group=0, text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:  # fmt: skip
        try:
            process.program = int(ask(process, """
                ffi = require("ffi")
                ffi.cdef("int getpid(void); int raise(int); void *signal(int, void *);")
                return ffi.C.getpid()
            """.replace("\n", " ")))
            yield process
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)


def await_change(job, change):
    return wait_until(lambda: os.waitid(os.P_PID, job.pid, change | os.WNOHANG), "the job to change").si_status


def is_stopped(pid):
    return Path(f"/proc/{pid}/stat").read_text().rsplit(")")[-1].split()[0] == "T"


def assert_ends_well(job, ljprof):
    ask(job, "work(0.1)")
    job.stdin.close()
    assert job.wait() == 0
    assert Capture(ljprof.folder / "ljprof.data").stacks().under("work") > 20


@pytest.mark.parametrize("continued", ["group", "ljprof", "program"])
def test_a_program_that_stops_itself_stops_the_job_until_any_part_is_continued(job, ljprof, continued):
    print(f"ffi.C.raise({signal.SIGSTOP:d}) return 7", file=job.stdin, flush=True)
    assert await_change(job, os.WSTOPPED) == signal.SIGSTOP
    os.kill({"group": -job.pid, "ljprof": job.pid, "program": job.program}[continued], signal.SIGCONT)
    assert job.stdout.readline() == "7\n"
    await_change(job, os.WCONTINUED)
    assert_ends_well(job, ljprof)


@pytest.mark.parametrize("number", [signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU], ids=lambda number: number.name)
def test_the_terminal_stops_the_job_only_if_it_stops_the_program(job, ljprof, number):
    os.killpg(job.pid, number)
    assert await_change(job, os.WSTOPPED) == number and is_stopped(job.program)
    os.killpg(job.pid, signal.SIGCONT)
    ask(job, f"ffi.C.signal({number:d}, ffi.cast('void *', {signal.SIG_IGN:d}))")
    os.killpg(job.pid, number)
    assert_ends_well(job, ljprof)


def test_a_stopped_program_that_is_killed_ends_the_job(job):
    job.send_signal(signal.SIGTSTP)
    assert await_change(job, os.WSTOPPED) == signal.SIGTSTP and is_stopped(job.program)
    os.kill(job.program, signal.SIGKILL)
    assert job.wait(60) == -signal.SIGKILL
