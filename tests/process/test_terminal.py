"""`report` and `top` on a real terminal, which tmux provides."""

import os
import re
import shlex
import signal
from pathlib import Path

import pytest
from harness import AGENT, LJPROF, run, started, wait_until
from harness.crafted import Crafted

BUSY = """
    local function spin() local x = 0 for i = 1, 1e6 do x = x + i % 7 end return x end
    local started = io.open("started", "w")
    started:write(io.open("/proc/self/stat"):read("*n"))
    started:close()
    while not io.open("stop") do spin() os.execute("sleep 0.01") end
    print("the last words")
    os.exit(3)
"""


class Terminal:
    """24 lines, running one command. After it come the words `ended with STATUS`."""

    def __init__(self, folder):
        self.folder = folder

    def tmux(self, *words, **options):
        return run(["tmux", "-S", "tmux.socket", "-f", "/dev/null", *words], cwd=self.folder,
                   env={"NO_COLOR": None, "TMUX": None, "SHELL": "/bin/sh"}, **options).stdout

    def start(self, *words, env="", width=80):
        command = shlex.join(map(str, [LJPROF, *words]))
        script = f"trap : INT; stty -g >before; {env} {command}; s=$?; stty -g >after; echo ended with $s; exec cat"
        self.tmux("new-session", "-d", "-x", width, "-y", "24", "-c", self.folder, script)

    def wait_for(self, text, *capture_options):
        def screen():
            shown = self.tmux("capture-pane", "-p", *capture_options)
            return shown if text in shown else None
        try:
            return wait_until(screen, repr(text))
        finally:
            print(self.tmux("capture-pane", "-p"))

    def assert_restored(self):
        assert (self.folder / "before").read_text() == (self.folder / "after").read_text()
        assert self.tmux("display", "-p", "#{alternate_on} #{cursor_flag} #{wrap_flag}") == "0 1 1\n"


@pytest.fixture
def terminal(tmp_path):
    terminal = Terminal(tmp_path)
    yield terminal
    (tmp_path / "stop").touch()
    terminal.tmux("kill-server", status=None)


@pytest.fixture
def wide(tmp_path):
    crafted = Crafted().sample("churn (a.lua:1);[gc]", 2000, state="gc")
    for number in range(60):
        crafted.sample(f"main;函数_{number} (/{'long/' * 30}file.lua:{number})", 100 - number)
    return crafted.save(tmp_path / "ljprof.data")


def busy_pid(folder):
    path = folder / "started"
    return int(wait_until(lambda: path.exists() and path.read_text(), "the program to start"))


def test_the_summary_fits_one_screen_in_colour(terminal, wide):
    terminal.start("report", env="PAGER=false")
    screen = terminal.wait_for("ended with 0", "-e")
    assert terminal.tmux("display", "-p", "#{history_size}") in ("0\n", "1\n")
    assert "Findings" in screen and "\x1b[" in screen
    assert re.search(r"函数_0 \(\.\.\.(/long)+/file.lua:0\)\n", screen)


def test_a_narrow_table_of_traces_keeps_their_numbers_and_places(terminal, tmp_path):
    crafted, update = Crafted(), "update (lib/game/world/init.lua:5)"
    for generation in range(2):
        root = crafted.trace(136, f"{update}@7", generation=generation, loop_offset=10)
        stitch = crafted.trace(141, f"{update}@9", kind=3, parent=140, exit=2**32 - 1, root=136,
                               root_start=f"{update}@7", generation=generation)
        crafted.sample(f"{update}*", 20, state="trace", trace=root).sample(f"{update}*", state="trace", trace=stitch)
    crafted.save(tmp_path / "ljprof.data")
    terminal.start("report", "--traces")
    screen = terminal.wait_for("ended with 0")
    assert re.search(r"#141 \(140/stitch\) +lib/game/world/init.lua:9 +1\n", screen)


def test_no_color_is_honoured(terminal, wide):
    terminal.start("report", env="NO_COLOR=1")
    assert "\x1b" not in terminal.wait_for("ended with 0", "-e")


@pytest.mark.parametrize("pager, is_paged", [("cat >paged", True), ("no-such-pager", False)])
def test_a_long_table_goes_to_the_pager_if_there_is_one(terminal, wide, pager, is_paged):
    terminal.start("report", "--functions", env=f"PAGER='{pager}'")
    assert ("函数_59" in terminal.wait_for("ended with 0")) != is_paged
    assert not is_paged or "函数_59" in (terminal.folder / "paged").read_text()


def test_top_shows_a_running_command_and_obeys_its_keys(terminal, ljprof):
    terminal.start("top", "--", "luajit", ljprof.script(BUSY))
    terminal.wait_for("spin (app.lua:1)")
    for key, shown in [("4", "Starts at"), ("Tab", "[5 aborts]"), ("s", "by total"), ("p", "Paused"),
                       ("a", "since the start")]:
        terminal.tmux("send-keys", key)
        terminal.wait_for(shown)
    (terminal.folder / "stop").touch()
    screen = terminal.wait_for("ended with 3", "-S", "-")
    assert "the last words" in screen and "spin (app.lua:1)" in screen
    terminal.assert_restored()


def test_top_s_findings_name_no_command_as_it_keeps_no_capture(terminal, ljprof):
    terminal.start("top", "--", "luajit", "-joff", ljprof.script("repeat for _ = 1, 1e5 do end until os.clock() > 0.5"))
    screen = terminal.wait_for("ended with 0")
    assert "Findings" in screen and "ljprof report" not in screen


def test_top_s_header_and_keys_fit_a_narrow_terminal(terminal, ljprof):
    terminal.start("top", "--", "luajit", ljprof.script(BUSY), width=40)
    terminal.wait_for("of CPU time")
    terminal.tmux("send-keys", "7", "l", "p")
    lines = terminal.wait_for("Paused").splitlines()
    assert lines[0] == "1 2 3 4 5 6 [7 threads] 8" and lines[-1].endswith("l Lua")
    assert " ".join(lines[1:3]).endswith("in the last 5 s, by self, Lua only")


def test_what_ran_during_a_long_pause_is_not_among_top_s_last_seconds(terminal, ljprof):
    script = ljprof.script("""
        local function early() while not io.open("go") do end end
        local function late() while not io.open("stop") do end end
        early()
        os.execute("sleep 4; touch slept")
        late()
    """)
    terminal.start("top", "--window", "1", "--lua-only", "--", "luajit", "-joff", script)
    terminal.wait_for("early (app.lua:1)")
    terminal.tmux("send-keys", "p")
    terminal.wait_for("Paused")
    (terminal.folder / "go").touch()
    wait_until((terminal.folder / "slept").exists, "the program to go on")
    terminal.tmux("send-keys", "p")
    assert "early" not in terminal.wait_for("late (app.lua:2)")


@pytest.mark.parametrize("ending", ["q", "C-c", signal.SIGTERM, signal.SIGABRT])
def test_top_restores_the_terminal_and_ends_its_command_however_it_ends(terminal, ljprof, ending):
    terminal.start("top", "--", "luajit", ljprof.script(BUSY), env="ulimit -c 0; TMPDIR=.")
    pid = busy_pid(terminal.folder)
    terminal.wait_for("q quit")
    if isinstance(ending, str):
        terminal.tmux("send-keys", ending)
    else:
        shell = terminal.tmux("display", "-p", "#{pane_pid}").strip()
        os.kill(int(run(["ps", "-o", "pid=", "--ppid", shell]).stdout), ending)
    terminal.wait_for("ended with")
    terminal.assert_restored()
    wait_until(lambda: not Path(f"/proc/{pid}/fd/1").exists(), "the command to end")


@pytest.mark.parametrize("env", [{"LD_PRELOAD": AGENT, "LJPROF_PAUSED": 1}, {}], ids=["agent", "outside"])
def test_top_attaches_to_a_process_and_leaves_it_running(terminal, ljprof, env):
    with started(["luajit", ljprof.script(BUSY)], env=env, cwd=terminal.folder) as process:
        terminal.start("top", "-p", busy_pid(terminal.folder))
        terminal.wait_for("spin (app.lua:1)")
        terminal.tmux("send-keys", "q")
        terminal.wait_for("ended with 0")
        (terminal.folder / "stop").touch()
        assert process.wait(60) == 3


def test_top_hands_on_its_options_and_is_not_paused_or_rotated_by_variables(terminal, ljprof):
    script = ljprof.script("for i = 1, 1e4 do garbage = ('x'):rep(10) .. i end")
    terminal.start("top", "--mode", "alloc", "--alloc-interval", "100", "--", "luajit", script,
                   env="LJPROF_PAUSED=1 LJPROF_ROTATE=1 LJPROF_ON_ROTATE=true")
    assert re.search(r"kB allocated: [\d,]{3,} samples", terminal.wait_for("ended with 0"))


def test_top_leaves_out_the_options_that_are_its_own_to_set(ljprof):
    assert "no option --rotate" in ljprof.run("top", "--rotate", "1", "true", status=2).stderr
    assert "--rotate" not in ljprof.run("top", "--help").stdout


def test_top_reports_a_command_that_cannot_start(terminal):
    terminal.start("top", "--", "no-such-program")
    assert "no-such-program" in terminal.wait_for("ended with 127")
    terminal.assert_restored()


def test_top_needs_a_terminal(ljprof):
    assert "needs a terminal" in ljprof.run("top", "--", "luajit", "-v", status=2).stderr
