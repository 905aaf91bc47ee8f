"""Stops from outside leave a program as it is without them."""

import contextlib
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import LJPROF, Capture, compile_c, started, wait_until
from harness.programs import WAITS

# A tracer that makes no repair.
CARELESS_TRACER = """
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>
int main(int count, char **words)
{
    for (int round = 0; round < 100; round++, usleep(2000))
        for (int i = 1; i < count; i++) {
            int status, tid = atoi(words[i]);
            if (!ptrace(PTRACE_SEIZE, tid, 0, 0) && !ptrace(PTRACE_INTERRUPT, tid, 0, 0) &&
                waitpid(tid, &status, __WALL) > 0)
                ptrace(PTRACE_DETACH, tid, 0, status >> 16 ? 0 : WSTOPSIG(status));
        }
}
"""


@contextlib.contextmanager
def running(program):
    with started([program], stdin=subprocess.PIPE) as process:
        assert process.stdout.readline() == "ready\n"
        yield process


def faults(process):
    """Ends the program, and gives the kinds of call that went wrong."""
    rows = [line.split() for line in process.communicate("", 120)[0].splitlines()]
    assert process.returncode == 0 and len(rows) == 11 and all(int(rounds) for _, rounds, _ in rows)
    return {name for name, _, count in rows if int(count)}


def threads(pid):
    return os.listdir(f"/proc/{pid}/task")


def status(tid, name):
    lines = Path(f"/proc/{tid}/status").read_text().splitlines()
    return next(line.split()[1] for line in lines if line.startswith(name + ":"))


def is_traced(pid):
    return any(status(tid, "TracerPid") != "0" for tid in threads(pid))


def recording(pid, path, *options):
    return started([LJPROF, "record", "-q", "-F", 10000, "-o", path, "-p", pid, *options])


def pauses(path):
    return Capture(path).info()["cost"]["pauses"] if path.exists() and path.stat().st_size else 0


def test_the_program_has_no_fault_alone_and_notices_a_careless_tracer(tmp_path):
    with running(WAITS) as alone:
        time.sleep(0.3)
        assert faults(alone) == set()
    tracer = compile_c(CARELESS_TRACER, tmp_path / "tracer")
    with running(WAITS) as traced:
        subprocess.run([tracer, *threads(traced.pid)], check=True)
        assert faults(traced) >= {"epoll", "sigtimedwait", "socket-timeout"}


@pytest.mark.parametrize("mode", ["cpu", "wall"])
def test_no_call_fails_ends_early_or_comes_out_short(tmp_path, mode):
    path = tmp_path / "waits.data"
    with running(WAITS) as host, recording(host.pid, path, "--mode", mode):
        wait_until(lambda: time.sleep(0.5) or pauses(path) > 3000, "thousands of stops", timeout=200)
        assert faults(host) == set()


def test_a_killed_or_suspended_ljprof_leaves_the_program_running(tmp_path):
    with running(WAITS) as host:
        for turn in range(12):
            with recording(host.pid, tmp_path / "killed.data") as recorder:
                wait_until(lambda: is_traced(host.pid), "a stop")
                os.killpg(recorder.pid, signal.SIGKILL if turn % 2 else signal.SIGSTOP)
                seen = {tid: int(status(tid, "voluntary_ctxt_switches")) for tid in threads(host.pid)[1:]}
                wait_until(lambda: all(int(status(tid, "voluntary_ctxt_switches")) > count + 1
                                       for tid, count in seen.items()), "every thread to go on")
        assert faults(host) == set()


def test_no_search_by_ljprofs_name_finds_the_guardian(tmp_path):
    path = tmp_path / "ljprof.data"
    with started(["luajit", "-e", "while true do end"]) as host, recording(host.pid, path) as recorder:
        guardian = wait_until(lambda: int(status(host.pid, "TracerPid")), "a stop")
        assert Path(f"/proc/{guardian}/cmdline").read_text().rstrip("\0") == status(guardian, "Name") == "lj-guardian"
        assert os.getsid(guardian) != os.getsid(recorder.pid)


def test_a_child_is_not_stopped_between_fork_and_exec(ljprof):
    """A setuid program that it started during a stop would gain no privileges."""
    stacks = ljprof.record_lua("""
        local ffi = require("ffi")
        ffi.cdef("int fork(void); int execlp(const char *, ...); int wait(int *); int usleep(unsigned);")
        local function spin(seconds) local stop = os.clock() + seconds repeat until os.clock() > stop end
        local function prepares() spin(0.002) end
        local function serves() spin(0.1) end
        for _, work in ipairs { prepares, prepares, prepares, prepares, serves } do
          if ffi.C.fork() == 0 then ffi.C.usleep(60000) work() ffi.C.execlp("true", "true", nil) end
          ffi.C.wait(nil)
        end""", "--sampler", "outside", "-F", 5000).stacks()
    assert stacks.under("serves") and not stacks.under("prepares")


def test_job_control_is_as_without_ljprof(ljprof, tmp_path):
    path = tmp_path / "stopped.data"
    with started(["luajit", "-e", "while true do end"]) as host, recording(host.pid, path):
        wait_until(lambda: pauses(path), "stops")
        for _ in range(30):
            host.send_signal(signal.SIGSTOP)
            assert os.waitid(os.P_PID, host.pid, os.WSTOPPED | os.WCONTINUED).si_status == signal.SIGSTOP
            wait_until(lambda: status(host.pid, "State") == "T", "the stop to hold")
            host.send_signal(signal.SIGCONT)
            assert os.waitid(os.P_PID, host.pid, os.WSTOPPED | os.WCONTINUED).si_code == os.CLD_CONTINUED
            time.sleep(0.005)
            assert os.waitid(os.P_PID, host.pid, os.WSTOPPED | os.WCONTINUED | os.WNOHANG) is None
        host.terminate()
        assert host.wait(60) == -signal.SIGTERM


@pytest.mark.parametrize("mode", ["cpu", "wall"])
def test_a_blocked_thread_is_never_stopped(ljprof, mode):
    with started(["luajit", "-e", "print() io.stdout:flush() io.read()"], stdin=subprocess.PIPE) as host:
        host.stdout.readline()
        wait_until(lambda: status(host.pid, "State") == "S", "the wait")
        before = status(host.pid, "voluntary_ctxt_switches")
        ljprof.run("record", "-p", host.pid, "-d", 0.4, "--mode", mode)
        assert status(host.pid, "voluntary_ctxt_switches") == before


@pytest.mark.parametrize("mode", ["cpu", "wall"])
def test_a_thread_that_its_timeout_woke_is_not_stopped_before_it_runs(ljprof, mode):
    """The stop would look as if it had cut the call, which would then wait again. A stop counts as a sleep."""
    source = """
        local ffi = require("ffi")
        ffi.cdef([[int socketpair(int, int, int, int *); int setsockopt(int, int, int, void *, int); int nice(int);
                   long recv(int, void *, size_t, int); int getrusage(int, long *);]])
        local ends, usage = ffi.new("int[2]"), ffi.new("long[18]")
        local function sleeps() ffi.C.getrusage(0, usage) return tonumber(usage[16]) end
        ffi.C.socketpair(1, 1, 0, ends)
        ffi.C.setsockopt(ends[0], 1, 20, ffi.new("long[2]", 0, 40000), 16) -- SO_RCVTIMEO
        repeat until os.clock() > 0.05
        ffi.C.nice(19)
        for _ = 1, 30 do
          local before = sleeps()
          ffi.C.recv(ends[0], usage, 1, 0)
          print(sleeps() - before)
        end"""
    core = str(min(os.sched_getaffinity(0)))
    with started(["taskset", "-c", core, "luajit", "-e", "while true do end"]):
        capture = ljprof.record_lua(source, "--sampler", "outside", "--mode", mode, "-F", 1000,
                                    luajit=["chrt", "--batch", "0", "taskset", "-c", core, "luajit"])  # fmt: skip
    # Woken, it mostly waits for the spinner. A few stops still meet it, as it runs.
    sleeps = [int(count) for count in capture.process.stdout.split()]
    assert sleeps.count(1) >= 24
    assert capture.info()["cost"]["pauses"]
