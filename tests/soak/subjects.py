"""The programs that the soak profiles."""

import functools
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
WORKLOADS, HOSTS = TESTS / "workloads", TESTS / "hosts"
BUILD = Path(os.environ.get("LJPROF_BUILD", TESTS.parent / "build")).resolve()

# The lengths share no factor, so that the rounds go through every combination.
LUAJITS = ["luajit-debian", "luajit-openresty", "luajit-nogc64", "luajit-conda", "luajit2-debian"]
OUTSIDE = ["--sampler", "outside"]
VARIANTS: list[tuple[list[str], list[str]]] = [
    ([], []), (["--jit-events"], []), (OUTSIDE, []), ([], ["-joff"]), (["--precise"], []), (OUTSIDE, ["-joff"]),
    ([], [])]


@dataclass
class Subject:
    """`ljprof record OPTIONS --` goes between `before` and `after`."""

    name: str
    before: list[str]
    after: list[str]
    options: list[str]
    environment: dict[str, str]

    def command(self, wrapper: list[str]) -> list[str]:
        return [*self.before, *wrapper, *self.after]


@functools.cache
def words_of(*command: str) -> list[str]:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()


def compile_native_module(folder: Path) -> None:
    include = words_of("pkg-config", "--variable=includedir", "luajit")[0]
    words_of("cc", "-O2", "-shared", "-fPIC", f"-I{include}", f"{WORKLOADS}/mixed.c", "-o", f"{folder}/mixed_native.so")


def script_subject(script: Path, luajit: str, options: list[str], flags: list[str], folder: Path) -> Subject:
    header = re.match(r"-- record: (.*)", script.read_text())
    environment = dict(line.split("=", 1) for line in words_of(f"{HOSTS}/get", "--env", luajit))
    environment |= {"LUA_PATH": f"{WORKLOADS}/?.lua;{environment.get('LUA_PATH', ';')}", "LUA_CPATH": f"{folder}/?.so"}
    command = [*words_of(f"{HOSTS}/get", luajit), *flags, str(script)]
    name = " ".join([luajit, *flags, script.name])
    # An alloc run takes about as many stacks as the others. Other modes do not heed the interval.
    environment["LJPROF_ALLOC_INTERVAL"] = "32768"
    return Subject(name, [], command, header[1].split() if header else options, environment)


def host_subject(host: str, options: list[str]) -> Subject:
    # The host's own time limit would take a starved run for a hung one.
    return Subject(f"host {host}", [f"{HOSTS}/run", host], [], options, {"SPARE_SECS": "3600"})


def churning_subject(folder: Path) -> Subject:
    return script_subject(WORKLOADS / "churn.lua", LUAJITS[0], [], [], folder)


def subjects_of_round(number: int, folder: Path) -> list[Subject]:
    """Every workload and every host once. Each round gives a workload another LuaJIT and other options."""
    scripts = sorted({*WORKLOADS.glob("*.lua"), *TESTS.glob("soak/*.lua")} - {WORKLOADS / "truth.lua"})
    return [*(host_subject(host, VARIANTS[turn % len(VARIANTS)][0])
              for turn, host in enumerate(reversed(words_of(f"{HOSTS}/get", "--list")), number)),
            *(script_subject(script, LUAJITS[turn % len(LUAJITS)], *VARIANTS[turn % len(VARIANTS)], folder)
              for turn, script in enumerate(scripts, number))]
