"""--mode wall: waiting time, sampled from outside the host."""

import os
import time

import pytest

from harness import (LJPROF, ROOT, Capture, assert_share, check_workload, compile_c, find_host, luajit_flags, run,
                     started)

# Keeps its frames by rbp, which the kernel does not tell of a blocked thread.
WAITS_IN_C = """
#include <pthread.h>
#include <time.h>
__attribute__((noinline)) int wait_for_condition(long nanoseconds)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += (until.tv_nsec + nanoseconds) / 1000000000;
    until.tv_nsec = (until.tv_nsec + nanoseconds) % 1000000000;
    pthread_mutex_lock(&lock);
    int result = pthread_cond_timedwait(&never, &lock, &until);
    pthread_mutex_unlock(&lock);
    return result;
}
"""

CLOCK = """
local ffi = require("ffi")
ffi.cdef([[int clock_gettime(int, long *); int poll(void *, unsigned long, int); int prctl(int, long);
           int wait_for_condition(long);]])
local function now()
  local time = ffi.new("long[2]")
  ffi.C.clock_gettime(1, time)
  return tonumber(time[0]) + tonumber(time[1]) / 1e9
end
"""


@pytest.mark.parametrize("luajit", [["luajit"], ["luajit", "-joff"]])
def test_five_kinds_of_wait_get_their_shares_and_none_is_interrupted(luajit):
    check_workload("sleepy", luajit=luajit, seconds=2)


def test_waiting_and_running_are_told_apart_under_the_lua_stack_and_the_blocking_call(ljprof, tmp_path):
    library = compile_c(WAITS_IN_C, tmp_path / "waits.so", "-fno-omit-frame-pointer")
    capture = ljprof.record_lua(CLOCK + f"""
local library = ffi.load("{library}")
local function waits() assert(library.wait_for_condition(2e7) == 110) end
local function works() local stop = os.clock() + 0.01 repeat until os.clock() > stop end
local waited, start = 0, now()
for _ = 1, 40 do
  local before = now()
  coroutine.wrap(waits)()
  waited = waited + now() - before
  works()
end
print(waited / (now() - start), os.clock())
""", "--mode", "wall")
    share, cpu_seconds = map(float, capture.process.stdout.split())
    waiting, running = capture.stacks("--off-cpu"), capture.stacks("--on-cpu")
    in_wait = waiting.under("<main>", "waits", "wait_for_condition", "pthread_cond_timedwait")
    assert_share(in_wait, waiting.total() + running.total(), share, slack=0.05)
    assert running.total() == pytest.approx(999 * cpu_seconds, rel=0.1)
    assert running.under("waits") < 0.1 * running.total()


def test_a_program_that_only_waits_is_recorded_for_its_whole_time(ljprof):
    began = time.monotonic()
    capture = ljprof.record_lua(CLOCK + "local function idles() ffi.C.poll(nil, 0, 1500) end idles()", "--mode", "wall")
    assert 0.9 * 1500 < capture.stacks().under("idles") < 999 * (time.monotonic() - began)


def test_the_host_does_not_inherit_the_recorders_timer_slack(ljprof):
    source = "print(io.open('/proc/self/timerslack_ns'):read())"
    assert ljprof.record_lua(source, "--mode", "wall").process.stdout == run(["luajit", "-e", source]).stdout


def test_a_process_that_may_not_be_read_keeps_its_time_and_says_why(unprivileged_ljprof):
    source = CLOCK + "ffi.C.prctl(4, 0) ffi.C.poll(nil, 0, 1000)"  # PR_SET_DUMPABLE, as setuid does
    capture = unprivileged_ljprof.record_lua(source, "--mode", "wall")
    assert capture.stacks("--off-cpu").at("[unknown: access denied]") > 800
    assert "record as root" in capture.run("report").stderr


def test_wrk_which_quits_on_eintr_runs_its_full_time(tmp_path):
    find_host("wrk")
    path = tmp_path / "wrk.data"
    command = [ROOT / "tests/hosts/run", "wrk", LJPROF, "record", "--mode", "wall", "-o", path, "--"]
    capture = Capture(path, run(command, env={"SECS": 2}, cwd=tmp_path))
    assert capture.stacks("--on-cpu").under("scenario_step")
    assert capture.stacks("--off-cpu").under("__libc_start_main", "sleep") > 0.8 * 2 * 999


@pytest.mark.parametrize("sampler", ["agent", "outside"])
def test_waits_for_a_processor_go_to_the_code_that_waited(ljprof, sampler):
    script = ljprof.script(CLOCK + """
local function queued()
  local file = io.open("/proc/thread-self/schedstat")
  local _, time = file:read("*n", "*n")
  file:close()
  return time
end
local function computes(seconds) local stop = os.clock() + seconds repeat until os.clock() > stop end
local first, in_computes, stop = queued(), 0, now() + 2
while now() < stop do
  local before = queued()
  computes(0.004 + math.random() * 0.006)
  in_computes = in_computes + queued() - before
  ffi.C.poll(nil, 0, 8)
end
print(in_computes / (queued() - first))""")
    on_one_core = ["taskset", "-c", min(os.sched_getaffinity(0))]
    with started([*on_one_core, "luajit", "-e", "while true do end"]):
        capture = ljprof.record([*on_one_core, "luajit", script], "--mode", "wall", "--sampler", sampler)
    stacks = capture.stacks("--runnable")
    assert_share(stacks.under("computes"), stacks.total(), float(capture.process.stdout), slack=0.05)


def test_a_wait_for_a_spawned_child_has_a_whole_stack(ljprof):
    """posix_spawn returns only when its child has opened the pipe, which waits for a writer."""
    os.mkfifo(ljprof.folder / "pipe")
    stacks = ljprof.record_lua(CLOCK + """
ffi.cdef([[int posix_spawn_file_actions_addopen(void *, int, const char *, int, int);
           int posix_spawnp(int *, const char *, void *, void *, const char **, void *);]])
local actions, words = ffi.new("long[32]"), ffi.new("const char *[2]")
words[0] = "true"
ffi.C.posix_spawn_file_actions_addopen(actions, 0, "pipe", 0, 0)
os.execute("(sleep 0.3; : >pipe) &")
assert(ffi.C.posix_spawnp(nil, "true", actions, nil, words, nil) == 0)""", "--mode", "wall").stacks("--blocked")
    spawning = [stack for stack in stacks if "clone" in stack[-1]]
    assert spawning and not any(frame.startswith("[unknown") for stack in spawning for frame in stack)


def test_a_child_that_becomes_another_program_adds_no_waiting_time(ljprof):
    source = CLOCK + """
ffi.cdef("int fork(void); int execlp(const char *, ...); int wait(int *);")
local start = now()
if ffi.C.fork() == 0 then ffi.C.execlp("sleep", "sleep", "0.5", nil) end
ffi.C.wait(nil)
print(now() - start)"""
    capture = ljprof.record_lua(source, "--mode", "wall")
    stacks = capture.stacks()
    # On a busy machine the child waits in its exec, under frames that use alloca: see docs/wall.md.
    assert capture.stacks("--off-cpu", "--ignore", "^execve$").incomplete() == 0
    assert "warning" not in capture.process.stderr or stacks.incomplete()
    assert 450 < stacks.under("<main>") and stacks.under("nanosleep") + stacks.under("clock_nanosleep") == 0


def test_waiting_is_counted_where_the_kernel_has_no_schedstat(ljprof, tmp_path):
    hider = compile_c("""
        #include <errno.h>
        #include <string.h>
        #include <sys/syscall.h>
        #include <unistd.h>
        int open(const char *path, int flags, int mode)
        {
            return strstr(path, "schedstat") ? (errno = ENOENT, -1) : syscall(SYS_openat, -100, path, flags, mode);
        }""", tmp_path / "hider.so")
    source = CLOCK + "local function naps() ffi.C.poll(nil, 0, 600) end repeat until os.clock() > 0.2 naps()"
    capture = ljprof.record_lua(source, "--mode", "wall", env={"LD_PRELOAD": hider})
    assert capture.stacks("--off-cpu").under("naps") > 550
    assert capture.stacks("--on-cpu").total() == pytest.approx(200, rel=0.2)
    assert "waits for a processor count as blocked time" in str(capture.info()["notices"])


def test_real_waits_are_told_from_waits_for_a_processor(ljprof):
    core = str(min(os.sched_getaffinity(0)))
    source = CLOCK + """
local function naps() ffi.C.poll(nil, 0, 400) end
local function works() repeat until os.clock() > 0.3 end
naps()
local start = now()
works()
print(now() - start - 0.3)"""
    with started(["taskset", "-c", core, "luajit", "-e", "while true do end"]):
        capture = ljprof.record_lua(source, "--mode", "wall", luajit=["taskset", "-c", core, "luajit"])
    blocked, runnable = capture.stacks("--blocked"), capture.stacks("--runnable")
    assert blocked + runnable == capture.stacks("--off-cpu")
    assert blocked.under("naps") > 380 and blocked.under("works") < 20
    assert runnable.under("works") == pytest.approx(999 * float(capture.process.stdout), rel=0.2)
    assert "exclude" in capture.run("report", "--blocked", "--runnable", status=2).stderr


@pytest.mark.parametrize("sampler", ["agent", "outside"])
def test_an_idle_master_does_not_lead_the_table(ljprof, sampler):
    master = compile_c("""
        #include <lauxlib.h>
        #include <lualib.h>
        #include <sys/wait.h>
        #include <unistd.h>
        int main(void)
        {
            lua_State *L = luaL_newstate();
            if (fork())
                return printf("%d", getpid()) < 0 || wait(0) < 0;
            luaL_openlibs(L);
            return luaL_dostring(L, "repeat until os.clock() > 0.3");
        }""", ljprof.folder / "master", *luajit_flags())
    capture = ljprof.record([master], "--mode", "wall", "--sampler", sampler)
    pid = capture.process.stdout
    assert "wait4" not in capture.text("report") and f"--pid {pid}" in capture.run("report").stderr
    assert "wait4" in capture.text("report", "--pid", pid) and "wait4" in capture.text("report", "--collapsed")
