"""`ljprof record` and the bare preload: how they start and end, and what becomes of the file."""

import os
import re
import resource
import shutil
import signal
import stat
from pathlib import Path

import pytest
from harness import AGENT, LJPROF, Capture, Profiler, compile_c, run, started, wait_until
from harness.programs import LATE_HOST, SANDBOX, WORK, ask, steps

PRELOAD = {"LD_PRELOAD": AGENT}
FFI = "local ffi = require('ffi') ffi.cdef('void _exit(int); int close(int); int raise(int);') "
SHORT = ["luajit", "-e", WORK + "work(0.05)"]


def files(folder):
    return sorted(path.name for path in folder.iterdir() if path.suffix != ".lua")


def whole(path):
    capture = Capture(path)
    wait_until(lambda: path.exists() and capture.info()["complete"], f"{path} to be whole")
    return capture


def test_input_and_output_stay_the_commands(ljprof):
    code = "io.write(io.read('*a'):upper()) os.exit(9)"
    process = ljprof.run("record", "-q", "luajit", "-e", code, input="abc", status=9)
    assert (process.stdout, process.stderr) == ("ABC", "")


def test_the_summary_names_the_capture_and_the_next_command(ljprof):
    process = ljprof.run("record", "-o", "my app.data", "--", *SHORT)
    samples = Capture(ljprof.folder / "my app.data").info()["samples"]
    assert process.stdout == ""
    assert f"wrote {samples} samples" in process.stderr and "ljprof report 'my app.data'" in process.stderr


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSEGV, signal.SIGTERM])
def test_record_ends_by_the_commands_signal_and_keeps_every_sample(ljprof, number):
    code = FFI + f"work(0.3) ffi.C.raise({int(number)})"
    capture = ljprof.record(["prlimit", "--core=0", "luajit", "-e", WORK + code], status=-number)
    assert capture.info()["complete"]
    assert capture.info()["samples"] == pytest.approx(300, rel=0.1)


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_the_command_gets_a_signal_exactly_once(ljprof, send):
    """SIGUSR2 is passed on after SIGINT, so by then a second SIGINT would have come."""
    program = compile_c(r"""
        #include <signal.h>
        #include <stdio.h>
        int main(void)
        {
            sigset_t all;
            sigfillset(&all);
            sigprocmask(SIG_SETMASK, &all, NULL);
            for (int number = 0; printf("%d\n", number), fflush(stdout), number != SIGUSR2;)
                sigwait(&all, &number);
        }
    """, ljprof.folder / "listener")
    with started([LJPROF, "record", "-q", program], cwd=ljprof.folder) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGSTOP)
        send(process.pid, signal.SIGINT)
        first = process.stdout.readline() if send is os.killpg else ""
        wait_until(lambda: " T " in Path(f"/proc/{process.pid}/stat").read_text(), "ljprof to stop")
        process.send_signal(signal.SIGCONT)
        process.send_signal(signal.SIGUSR2)
        # SIGCONT is passed on too, and may come before or after SIGUSR2.
        received = [int(word) for word in (first + process.stdout.read()).split() if int(word) != signal.SIGCONT]
        assert received == [signal.SIGINT, signal.SIGUSR2]
        assert process.wait() == 0


def test_the_command_inherits_ignored_signals_and_no_descriptor(ljprof):
    show = ["sh", "-c", "grep -E 'Sig(Blk|Ign|Cgt)' /proc/self/status; ls /proc/self/fd"]
    ignoring = ["env", "--ignore-signal=HUP,PIPE,CHLD", "--block-signal=USR1"]
    assert run([*ignoring, LJPROF, "record", "-q", *show], cwd=ljprof.folder).stdout == run([*ignoring, *show]).stdout


def test_the_summary_gives_the_size_as_info_does_and_offers_no_report_of_a_device(ljprof):
    busy = "luajit", ljprof.script("repeat until os.clock() > 0.1")
    summary = ljprof.run("record", *busy).stderr
    assert f"({re.search(r'complete, (.*?),', ljprof.run('info').stdout)[1]})" in summary
    summary = ljprof.run("record", "-o", "/dev/null", *busy).stderr
    assert "to /dev/null" in summary and "Next" not in summary


@pytest.mark.parametrize(("arguments", "status", "words"), [
    (["no-such-program"], 127, "no-such-program: command not found"),
    (["./app.lua"], 126, "put 'luajit' before"),
    (["luajit app.lua"], 127, "as separate words"),
    (["DEBUG=1", "luajit", "app.lua"], 127, "put 'env' before"),
    (["/"], 126, "Is a directory"),
    (["-o", "no/folder/x", "touch", "ran"], 125, "cannot write no/folder/x: No such file"),
    (["-o", ".", "touch", "ran"], 125, "it is a folder"),
    (["-o", "/dev/full", "touch", "ran"], 125, "No space left"),
    (["-o", "/dev/null", "--rotate", "1", "touch", "ran"], 125, "--rotate needs a file"),
    (["--layout", "missing", "touch", "ran"], 2, "missing"),
    (["-F", "0", "touch", "ran"], 2, "1 to 10000"),
    (["-F", "10001", "touch", "ran"], 2, "1 to 10000"),
    (["--mode", "gpu", "touch", "ran"], 2, "gpu"),
    (["-d", "-1", "touch", "ran"], 2, "--duration"),
    (["--on-rotate", "true", "touch", "ran"], 2, "needs --rotate"),
    (["--no-such-option", "touch", "ran"], 2, "--no-such-option"),
    (["-p", "1", "touch", "ran"], 2, "not both"),
    ([], 2, "give a command"),
])  # fmt: skip
def test_bad_input_fails_before_the_command_starts_and_loses_nothing(ljprof, arguments, status, words):
    ljprof.script("print(1)")
    (ljprof.folder / "ljprof.data").write_text("earlier")
    assert words in ljprof.run("record", *arguments, status=status).stderr
    assert files(ljprof.folder) == ["ljprof.data"]
    assert (ljprof.folder / "ljprof.data").read_text() == "earlier"


def test_asking_for_a_denied_perf_timer_fails_before_the_command_starts(ljprof):
    command = [SANDBOX, "kill", "perf_event_open", LJPROF, "record", "--timer", "perf", "touch", "ran"]
    assert "perf timer cannot be used" in run(command, status=125, cwd=ljprof.folder).stderr
    assert files(ljprof.folder) == []


@pytest.mark.parametrize(("name", "value"), [
    ("LJPROF_FREQUENCY", "fast"), ("LJPROF_FREQUENCY", "99999999999999999999"), ("LJPROF_MODE", "a\nb"),
    ("LJPROF_PAUSED", "maybe"), ("LJPROF_DURATION", "1e3"), ("LJPROF_OUTPUT", "no/folder/x"),
    ("LJPROF_ON_ROTATE", "true"),
])  # fmt: skip
def test_a_wrong_variable_gives_one_line_and_the_program_runs(ljprof, name, value):
    process = run(["sh", "-c", "luajit -e 'print(1)' | cat"], env=PRELOAD | {name: value}, cwd=ljprof.folder)
    assert process.stdout == "1\n"
    assert name in process.stderr and process.stderr.endswith("unprofiled\n") and process.stderr.count("\n") == 1
    assert files(ljprof.folder) == []


def test_variables_serve_both_ways_and_options_override_them(ljprof):
    env = {"LJPROF_FREQUENCY": 500, "LJPROF_TIMER": "posix"}
    infos = [ljprof.preload(SHORT, env).info(), ljprof.record(SHORT, env=env).info(),
             ljprof.record(SHORT, "-F", 77, env=env).info()]  # fmt: skip
    assert [(info["frequency_hz"], info["timer"]) for info in infos] == [(500, "posix"), (500, "posix"), (77, "posix")]


def test_an_empty_profile_says_why(ljprof):
    static = compile_c("int main(void) { return 0; }", ljprof.folder / "static", "-static")
    privileged = Path(shutil.copy(static, ljprof.folder / "privileged"))
    privileged.chmod(0o4755)
    for command, words in [(["true"], "no LuaJIT was found"), ([static], "no LuaJIT"), ([privileged], "setuid")]:
        capture = ljprof.record(command)
        assert words in capture.process.stderr and words in capture.run("report").stderr


def test_a_capture_is_private_and_the_last_one_is_kept(ljprof):
    path = ljprof.folder / "ljprof.data"
    for start in ([LJPROF, "record"], ["env", f"LD_PRELOAD={AGENT}"]):
        path.write_text("earlier")
        path.chmod(0o666)
        run([*start, *SHORT], cwd=ljprof.folder, umask=0)
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
        assert (ljprof.folder / "ljprof.data.old").read_text() == "earlier"
        (ljprof.folder / "ljprof.data.old").unlink()


def test_a_file_that_is_no_capture_outlives_any_number_of_recordings(ljprof):
    (ljprof.folder / "app.lua").write_text("precious")
    ljprof.run("record", "-o", "app.lua", *SHORT)
    assert "not a capture" in ljprof.run("record", "-o", "app.lua", *SHORT, status=125).stderr
    assert "not a capture" in run(SHORT, env=PRELOAD | {"LJPROF_OUTPUT": "app.lua"}, cwd=ljprof.folder).stderr
    assert (ljprof.folder / "app.lua.old").read_text() == "precious"


def test_closed_standard_descriptors_stay_closed_and_no_message_gets_into_the_capture(ljprof):
    script = "require('ffi').cdef('int dup(int);') for fd = 0, 2 do assert(require('ffi').C.dup(fd) < 0) end"
    command = [LJPROF, "record", "--", "sh", "-c", 'luajit -e "$0" && { sleep 1 & }', script]
    run(["sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh", *command], cwd=ljprof.folder)
    assert b"daemon" not in (ljprof.folder / "ljprof.data").read_bytes()
    assert Capture(ljprof.folder / "ljprof.data").info()["complete"]


def test_shared_memory_is_private_and_goes_with_the_program(ljprof):
    def segments():
        rows = [line.split() for line in Path("/proc/sysvipc/shm").read_text().splitlines()[1:]]
        return [int(row[2], 8) & 0o777 for row in rows if int(row[4]) == process.pid]

    with steps(ljprof, LJPROF, "record") as process:
        ask(process, "")
        assert segments() == [0o600, 0o600]
        os.killpg(process.pid, signal.SIGKILL)
    wait_until(lambda: not segments(), "the segment to go")


def test_a_planted_symbolic_link_is_not_followed(ljprof):
    victim = ljprof.folder / "victim"
    victim.write_text("precious")
    (ljprof.folder / "ljprof.data").symlink_to(victim)
    assert "symbolic link" in ljprof.run("record", *SHORT, status=125).stderr
    assert "symbolic link" in run(SHORT, env=PRELOAD, cwd=ljprof.folder).stderr
    (ljprof.folder / "x").write_text("earlier")
    (ljprof.folder / "x.old").symlink_to(victim)
    ljprof.run("record", "-o", "x", *SHORT)
    assert victim.read_text() == "precious"


def test_a_capture_can_go_down_a_pipe(ljprof):
    path = ljprof.folder / "piped"
    path.write_bytes(ljprof.run("record", "-o", "/dev/stdout", *SHORT, text=False).stdout)
    assert Capture(path).stacks().under("work") > 20


@pytest.mark.parametrize("name, redirection", [("/dev/stdout", ">>log"), ("/dev/fd/5", "5>>log")])
def test_a_capture_goes_on_where_a_descriptor_stands(ljprof, name, redirection):
    for start in ([LJPROF, "record", "-q"], ["env", f"LD_PRELOAD={AGENT}"]):
        (ljprof.folder / "log").write_text("earlier")
        run(["sh", "-c", f'exec "$@" {redirection}', "sh", *start, *SHORT], env={"LJPROF_OUTPUT": name},
            cwd=ljprof.folder)
        earlier, later = (ljprof.folder / "log").read_bytes().split(b"earlier")
        (ljprof.folder / "later").write_bytes(later)
        assert not earlier and Capture(ljprof.folder / "later").stacks().under("work") > 20


def test_a_closed_descriptor_and_a_pipe_that_nobody_reads_are_refused(ljprof):
    os.mkfifo(ljprof.folder / "pipe")
    assert "start its reader" in ljprof.run("record", "-o", "pipe", *SHORT, status=125).stderr
    assert "not open for writing" in ljprof.run("record", "-o", "/dev/fd/77", *SHORT, status=125).stderr
    assert "not open" in run(SHORT, env=PRELOAD | {"LJPROF_OUTPUT": "/dev/fd/77"}, cwd=ljprof.folder).stderr


def test_the_witness_is_not_called_ljprof_so_that_a_signal_by_name_reaches_the_command(ljprof):
    with started([LJPROF, "record", "-q", "sh", "-c", "echo; exec sleep 600"], cwd=ljprof.folder) as process:
        process.stdout.readline()
        witness = Path("/proc", Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()[0])
        wait_until(lambda: b"ljprof" not in (witness / "comm").read_bytes() + (witness / "cmdline").read_bytes(),
                   "the witness to have a name of its own")
        process.terminate()
        assert process.wait() == -signal.SIGTERM


def test_a_recording_without_a_sample_says_why_whatever_else_it_holds(ljprof):
    script = "for i = 1, 1000 do local f = function() return i end end"
    capture = ljprof.record(["luajit", "-e", script], "--mode", "alloc", "--jit-events", "--alloc-interval", 10**9)
    assert "allocated too little" in capture.process.stderr and "wrote" not in capture.process.stderr


def test_a_capture_that_is_being_written_is_never_taken_over(ljprof):
    with steps(ljprof, env=PRELOAD) as first:
        ask(first, "function first() work(0.1) return 1 end first()")
        wait_until((ljprof.folder / "ljprof.data").exists, "the first capture")
        assert "still recording" in ljprof.run("record", *SHORT, status=125).stderr
        with steps(ljprof, env=PRELOAD) as second:
            ask(second, "function second() work(0.1) return 1 end second()")
            second.communicate()
        first.communicate()
    assert files(ljprof.folder) == [f"ljprof.{second.pid}.data", "ljprof.data"]
    assert Capture(ljprof.folder / "ljprof.data").stacks().under("first") > 50
    assert Capture(ljprof.folder / f"ljprof.{second.pid}.data").stacks().under("second") > 50


def test_a_preloaded_program_that_never_runs_lua_touches_no_file(ljprof):
    (ljprof.folder / "ljprof.data").write_text("earlier")
    count = "i=0; while [ $i -lt 20000 ]; do i=$((i+1)); done"
    linked = ["env", f"LD_PRELOAD={AGENT} libluajit-5.1.so.2", "sh", "-c", count]
    for command in (["sh", "-c", "ls | cat"], [LATE_HOST], linked):
        assert run(command, env=PRELOAD, cwd=ljprof.folder).stderr == ""
    assert files(ljprof.folder) == ["ljprof.data"]
    assert (ljprof.folder / "ljprof.data").read_text() == "earlier"


def test_a_preloaded_program_without_lua_has_no_handler_and_no_new_variable(ljprof):
    show = ["sh", "-c", "grep SigCgt /proc/$$/status; cat /proc/$$/timers; env -u LD_PRELOAD"]
    assert run(show, env=PRELOAD).stdout == run(show).stdout


@pytest.mark.parametrize("ending", ["", "os.exit(0)", FFI + "ffi.C._exit(0)"])
def test_a_preloaded_programs_capture_is_whole_when_it_has_ended(ljprof, ending):
    info = ljprof.preload(["luajit", "-e", WORK + "work(0.1) " + ending]).info()
    assert info["complete"] and info["samples"] > 70


def test_the_detached_recorder_holds_no_pipe_of_the_hosts(ljprof):
    with steps(ljprof, env=PRELOAD) as process:
        process.stdin.write(FFI + "ffi.C.close(1) ffi.C.close(2) io.read()\n")
        process.stdin.flush()
        assert (process.stdout.read(), process.stderr.read(), process.poll()) == ("", "", None)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_the_detached_recorder_outlives_a_signal_to_the_group(ljprof, number):
    with steps(ljprof, env=PRELOAD) as process:
        seconds = ask(process, "work(0.3)")
        os.killpg(process.pid, number)
        assert process.wait() == -number
    assert whole(ljprof.folder / "ljprof.data").info()["samples"] == pytest.approx(999 * seconds, rel=0.1)


def test_a_duration_ends_the_capture_and_the_program_runs_on(ljprof):
    for start, env in [([LJPROF, "record", "-d", "0.2"], {}), ([], PRELOAD | {"LJPROF_DURATION": "0.2"})]:
        path = ljprof.folder / f"{len(start)}.data"
        with steps(ljprof, *start, env=env | {"LJPROF_OUTPUT": path}) as process:
            ask(process, "")
            samples = whole(path).info()["samples"]
            ask(process, "work(0.1) os.execute('luajit -e x=1')")
            assert process.communicate("os.exit(4)\n") and process.returncode == 4
        assert Capture(path).info()["samples"] == samples
    assert files(ljprof.folder) == ["0.data", "4.data"]


@pytest.mark.parametrize("ending", ["daemon", "interrupt"])
def test_a_daemon_is_recorded_until_it_ends_or_ctrl_c(ljprof, ending):
    with steps(ljprof, LJPROF, "record", "sh", "-c", 'exec 3<&0; setsid "$@" <&3 & exit 5', "sh") as process:
        assert "left a daemon" in process.stderr.readline()
        ask(process, "work(0.2)")
        if ending == "daemon":
            process.stdin.close()
        else:
            process.send_signal(signal.SIGINT)
        assert process.wait() == 5
    assert Capture(ljprof.folder / "ljprof.data").stacks().under("work") > 150


def test_the_two_programs_find_each_other_in_a_folder_with_a_blank(ljprof):
    folder = ljprof.folder / "my tools"
    for name, built in [("bin", LJPROF), ("lib", AGENT)]:
        (folder / name).mkdir(parents=True)
        shutil.copy(built, folder / name)
    assert Profiler(ljprof.folder, folder / "bin" / "ljprof").record(SHORT).stacks().under("work") > 20
    env = {"LD_LIBRARY_PATH": "my tools/lib", "LD_PRELOAD": "libljprof.so"}
    assert ljprof.preload(SHORT, env).stacks().under("work") > 20
    (folder / "bin" / "ljprof").unlink()
    assert "cannot find the program ljprof" in ljprof.preload(SHORT, env).process.stderr


def test_a_small_address_space_is_room_enough(ljprof):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (100 << 20, 100 << 20))

    assert ljprof.preload(SHORT, preexec_fn=limit).info()["complete"]
