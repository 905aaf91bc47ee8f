"""The manual pages and the completions agree with --help, in the programs that read them."""

import os
import pty
import re
import select
import shlex

import pytest
from harness import AGENT, BUILD, LJPROF, ROOT, run, started

MANUAL = BUILD / "manual"


@pytest.fixture(scope="module")
def options_by_command():
    commands = re.findall(r"^  (\w+)  +[A-Z]", run([LJPROF, "--help"]).stdout, re.MULTILINE)
    assert {"record", "report", "annotate"} <= set(commands)
    return {command: set(re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", run([LJPROF, command, "--help"]).stdout, re.M))
            for command in commands}


def complete_in_bash(line, folder):
    words = shlex.join(re.split(" |(?<==)|(?==)", line))
    script = f"""source "$0"; COMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
                 _ljprof; printf '%s\\n' "${{COMPREPLY[@]}}" """
    return set(run(["bash", "-c", script, MANUAL / "ljprof.bash"], cwd=folder).stdout.split())


def complete_in_fish(line, folder):
    result = run(["fish", "--no-config", "-c", "source $argv[1]; complete -C $argv[2]", MANUAL / "ljprof.fish", line],
                 cwd=folder, env={"HOME": folder})
    assert result.stderr == ""
    return {row.split("\t")[0] for row in result.stdout.splitlines()}


def complete_in_zsh(line, folder):
    """zsh completes only in its line editor, so this types the line and a tab, and notes what is offered."""
    (folder / "_ljprof").write_text((MANUAL / "ljprof.zsh").read_text())
    (folder / "offered").write_text("")
    (folder / ".zshrc").write_text("""
        fpath=($PWD $fpath); autoload -U compinit; compinit -u
        compadd() {
            local -a matches
            ((${@[(I)-[OAD]]})) || { builtin compadd -O matches "$@"; print -l -- $matches >>offered }
            builtin compadd "$@"
        }
        comppostfuncs=(exit); PS1=ready
    """)
    terminal, side = pty.openpty()
    with started(["zsh", "--no-globalrcs", "-i"], stdin=side, stdout=side, stderr=side, cwd=folder,
                 env={"ZDOTDIR": folder, "TERM": "vt100"}) as shell:
        shown = b""
        while b"ready" not in shown:
            assert select.select([terminal], [], [], 60)[0], shown
            shown += os.read(terminal, 4096)
        os.write(terminal, f"{line}\t".encode())
        shell.wait(60)
    os.close(terminal)
    os.close(side)
    return set((folder / "offered").read_text().split())


shells = pytest.mark.parametrize("complete", [complete_in_bash, complete_in_fish, complete_in_zsh])


@shells
def test_a_shell_completes_every_command_and_option(complete, options_by_command, tmp_path):
    assert complete("ljprof ", tmp_path) - {"--help", "--version"} == set(options_by_command)
    for command, options in options_by_command.items():
        assert complete(f"ljprof {command} --", tmp_path) == options | {"--help"}


@shells
def test_a_shell_completes_choices_and_the_program(complete, tmp_path):
    assert complete("ljprof record -o x.data --mode ", tmp_path) == {"cpu", "wall", "alloc"}
    assert "luajit" in complete("ljprof record -F 99 -- luaj", tmp_path)
    assert "--frequency" not in complete("ljprof record -- luajit --fre", tmp_path)


def test_each_command_has_a_page_with_all_its_options(options_by_command):
    def render(page):
        assert run(["mandoc", "-T", "lint", "-W", "error", MANUAL / page]).stdout == ""
        return re.sub(".\b", "", run(["mandoc", "-T", "ascii", MANUAL / page]).stdout)

    overview = render("ljprof.1")
    for command, options in options_by_command.items():
        assert f"ljprof-{command}(1)" in overview
        assert options <= set(re.findall(r"^ {7}(?:-\w, )?(--[\w-]+)", render(f"ljprof-{command}.1"), re.MULTILINE))
    assert "LJPROF_FREQUENCY" in render("ljprof-record.1")


def test_a_wrong_variable_stops_a_recording_but_not_its_help(ljprof):
    wrong = {"LJPROF_FREQUENCY": "often"}
    assert "--frequency" in ljprof.run("record", "--help", env=wrong).stdout
    assert "LJPROF_FREQUENCY takes a whole number" in ljprof.run("record", "true", env=wrong, status=2).stderr


def test_an_option_overrides_its_variable(ljprof):
    info = ljprof.record_lua("", "-F", "200", env={"LJPROF_FREQUENCY": 100, "LJPROF_STACKS": "lua"}).info()
    assert (info["frequency_hz"], info["stacks"]) == (200, "lua")


def test_the_page_on_safety_names_every_function_that_the_agent_stands_in_for():
    exports = [line.split()[-1] for line in run(["nm", "-D", "--defined-only", AGENT]).stdout.splitlines()]
    page = (ROOT / "docs" / "safety.md").read_text()
    assert "sigaction" in exports
    assert [name for name in exports if "ljprof" not in name and f"`{name}`" not in page] == []
