"""CPU time that the sampling signal cannot reach shows as missed, with its cause. The total stays right."""

import signal
import subprocess

import pytest
from harness import LJPROF, Capture, compile_c, luajit_flags, started
from harness.programs import HOST, THROTTLE, WORK, ask, steps

TIMERS = pytest.mark.parametrize("timer", ["perf", "posix"])


def record(ljprof, words, *options):
    """Returns the capture and its stacks, at about a sample a millisecond."""
    capture = ljprof.record([HOST, *words], *options, status=-signal.SIGKILL if "killed" in words else 0)
    stacks = capture.stacks()
    # What is left out is the start, and at a kill less than the recorder's margin.
    assert stacks.total() == pytest.approx(1000 * float(capture.process.stdout.split()[0]), abs=80)
    assert stacks.at("[kernel]") < 50
    return capture, stacks


def test_a_death_by_sigprof_is_explained(ljprof):
    for command, status in [([HOST], -signal.SIGPROF), (["sh", "-c", '"$@"; exit', "sh", HOST], 128 + signal.SIGPROF)]:
        process = ljprof.run("record", "-q", "--", *command, "unseen_reset", status=status)
        assert "SIGPROF" in process.stderr and "--signal URG" in process.stderr


@TIMERS
@pytest.mark.parametrize("ending", ["exits", "killed", "thread"])
def test_with_urg_a_reset_costs_only_samples(ljprof, timer, ending):
    capture, stacks = record(ljprof, ["unseen_reset", ending], "--signal", "URG", "--timer", timer)
    assert stacks.under("minor") == pytest.approx(100, abs=40)
    assert stacks.at("[missed: handler replaced]") == pytest.approx(400, abs=60)
    assert "replaced the handler of SIGURG" in capture.process.stderr
    if ending == "thread":
        assert stacks.under("major") == pytest.approx(200, abs=40), "a new thread has the agent take the handler back"


@TIMERS
@pytest.mark.parametrize("ending", ["exits", "killed", "unblocked"])
def test_time_with_the_signal_blocked_is_missed(ljprof, timer, ending):
    capture, stacks = record(ljprof, ["unseen_block", ending], "--timer", timer)
    assert stacks.at("[missed: signal blocked]") == pytest.approx(400, abs=60)
    assert "SIGPROF blocked" in capture.run("report").stderr and "preload" not in capture.process.stderr


def test_a_thread_that_no_stand_in_saw_is_missed_while_no_other_runs(ljprof):
    capture, stacks = record(ljprof, ["unseen_thread"])
    assert stacks.at("[missed: thread not sampled]") > 300
    assert "--sampler outside" in capture.process.stderr


def test_a_thread_that_no_stand_in_saw_is_found_and_sampled(ljprof):
    _, stacks = record(ljprof, ["unseen_thread", "beside"])
    assert stacks.under("work_unseen", "work") + stacks.under("start_thread", "work") > 200


def test_the_time_of_unseen_threads_that_have_ended_is_in_the_total(ljprof):
    capture, stacks = record(ljprof, ["unseen_short_threads"])
    assert stacks.at("[missed: cause unknown]") > 300 and "[missed: cause unknown]" in capture.process.stderr


def test_short_threads_that_no_tick_met_are_not_called_kernel_time(ljprof):
    stacks = ljprof.record([HOST, "short_threads"], "--timer", "posix").stacks()
    assert stacks.total() > 1000 and stacks.at("[kernel]") == 0


POOL = r"""
    #include <lauxlib.h>
    #include <lualib.h>
    #include <pthread.h>
    #include <stdlib.h>
    #include <time.h>
    static void *run(void *code)
    {
        lua_State *vm = luaL_newstate();
        luaL_openlibs(vm);
        exit(luaL_dostring(vm, code));
    }
    int main(int count, char **words)
    {
        pthread_t thread;
        for (int i = 0; i < 32; i++)
            pthread_create(&thread, NULL, run, words[1]);
        puts("ready");
        fflush(stdout);
        while (count > 2 && clock() < 0.3 * CLOCKS_PER_SEC)
            nanosleep(&(struct timespec){0, 10000000}, NULL);
        getchar();
        printf("%ld", clock() * 1000 / CLOCKS_PER_SEC);
    }
"""


@TIMERS
def test_what_threads_that_run_in_short_bursts_still_owe_has_a_known_cause(ljprof, timer):
    pool = compile_c(POOL, ljprof.folder / "pool", *luajit_flags())
    naps = 'local ffi = require("ffi") ffi.cdef("int usleep(int);") while true do ffi.C.usleep(1000) end'
    capture = ljprof.record([pool, naps, "for a while"], "--timer", timer, input="")
    stacks = capture.stacks()
    assert 0 < stacks.total() < int(capture.process.stdout.split()[1]) + 40, "no time counts twice"
    assert not stacks.at("[missed: cause unknown]")


def test_the_time_until_each_thread_notices_a_recording_has_a_known_cause(ljprof):
    pool = compile_c(POOL, ljprof.folder / "pool", *luajit_flags())
    with started([LJPROF, "record", "--paused", "--", pool, "while true do end"], stdin=subprocess.PIPE) as process:
        process.stdout.readline()
        ljprof.run("record", "-p", process.pid, "--sampler", "agent", "-d", 0.8)
    assert not Capture(ljprof.folder / "ljprof.data").stacks().at("[missed: cause unknown]")


def test_a_recorder_that_is_held_up_makes_up_no_missed_time(ljprof):
    """The mock holds it up between its first reading of the program's CPU clock and its reading of the samples."""
    mock = compile_c("""
        #include <errno.h>
        #include <string.h>
        #include <sys/syscall.h>
        #include <time.h>
        #include <unistd.h>
        int clock_gettime(clockid_t clock, struct timespec *time)
        {
            static int count;
            int result = syscall(SYS_clock_gettime, clock, time);
            if (clock < 0 && !strcmp(program_invocation_short_name, "ljprof") && !count++)
                usleep(500000);
            return result;
        }
    """, ljprof.folder / "mock.so")
    capture = ljprof.record_lua(WORK + "work(0.7)", "--timer", "perf", env={"LD_PRELOAD": mock})
    assert capture.stacks().total() == pytest.approx(700, abs=40) and "missed" not in capture.process.stderr


def test_a_throttled_perf_clock_gives_the_true_stacks_and_the_true_rate(ljprof):
    capture = ljprof.record_lua(WORK + "work(0.6)", "-F", 10000, "--timer", "perf", env={"LD_PRELOAD": THROTTLE})
    stacks = capture.stacks()
    # Delivering the signals is true kernel time. The four fifths that had no signal are not.
    assert stacks.total() == pytest.approx(6000, rel=0.05) and stacks.under("work") > 0.8 * stacks.total()
    assert capture.info()["true_frequency_hz"] == pytest.approx(2000, rel=0.2)
    assert "the perf timer gave fewer stacks" in capture.process.stderr


def test_a_program_that_follows_lua_by_exec_is_not_missed(ljprof):
    loop = "i=0; while [ $i -lt 150000 ]; do i=$((i+1)); done"
    capture = ljprof.record_lua(WORK + f"""
        local ffi = require("ffi")
        ffi.cdef("int execl(const char *, const char *, ...);")
        work(0.1)
        ffi.C.execl("/bin/sh", "sh", "-c", "{loop}", nil)
    """)
    assert capture.stacks().total() == pytest.approx(100, abs=30)


def test_a_paused_agent_keeps_the_signal_that_it_began_with(ljprof):
    with steps(ljprof, LJPROF, "record", "--paused", "--") as process:
        ask(process, "")
        refusal = ljprof.run("record", "-p", process.pid, "--sampler", "agent", "--signal", "URG", status=125).stderr
        assert "samples with SIGPROF" in refusal and "--paused --signal URG" in refusal
