"""The ways to run a program that the benchmark sets side by side."""

import json
import os
import re
import resource
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("LJPROF_BUILD", HERE.parents[2] / "build")).resolve()
LJPROF = str(BUILD / "ljprof")
MODULES = BUILD / "tests/benchmarks/overhead"
ENVIRONMENT = dict(os.environ, LUA_PATH=f"{HERE}/programs/?.lua;;", LUA_CPATH=f"{MODULES}/?.so;;")


@dataclass
class Contender:
    name: str
    wrapper: list[str]  # goes before the command
    count: Callable[[str], int]  # the samples really taken, given standard error
    luajit_options: tuple[str, ...] = ()
    is_parent: bool = False  # the profiler is a process, and the program its child

    def luajit(self, *arguments: str) -> list[str]:
        return [*self.wrapper, "luajit", *self.luajit_options, *arguments]


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(command: list[str], **environment: str) -> str:
    done = subprocess.run(command, env=ENVIRONMENT | environment, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{' '.join(command)} ended with {done.returncode}: {done.stderr}")
    return done.stdout


def info(capture: Path) -> Any:
    return json.loads(run([LJPROF, "info", "--json", str(capture)]))


def reported_samples(errors: str) -> int:
    return sum(int(count) for count in re.findall(r"(\d+) samples", errors))


def unprofiled() -> Contender:
    return Contender("no profiler", [], lambda _: 0)


def floor(frequency: int) -> Contender:
    return Contender("empty handler", ["env", f"LD_PRELOAD={MODULES}/floor.so", f"FLOOR_HZ={frequency}"],
                     reported_samples)


def ljprof(frequency: int, scratch: Path, stacks: str = "mixed") -> Contender:
    capture = scratch / f"{stacks}.data"
    wrapper = [LJPROF, "record", "-q", "-o", str(capture), "-F", str(frequency), "--stacks", stacks, "--"]
    return Contender(f"ljprof --stacks {stacks}", wrapper, lambda _: int(info(capture)["independent_samples"]),
                     is_parent=True)


def ljprof_modes(frequency: int, scratch: Path) -> list[Contender]:
    return [ljprof(frequency, scratch, stacks) for stacks in ("mixed", "lua", "leaf", "none")]


def alloc_mode(scratch: Path) -> Contender:
    return Contender("alloc mode", [LJPROF, "record", "-q", "-o", str(scratch / "alloc.data"), "--mode", "alloc", "--"],
                     lambda _: int(info(scratch / "alloc.data")["independent_samples"]), is_parent=True)


def jit_p(frequency: int, scratch: Path) -> Contender:
    report = scratch / "jit.p"

    def count(_: str) -> int:
        return sum(int(line.split()[0]) for line in report.read_text().splitlines())

    option = f"F250rm0i{max(1, round(1000 / frequency))},{report}"
    return Contender("jit.p", ["env", f"JIT_P={option}"], count, (f"-jp={option}",))


def perf(frequency: int, scratch: Path) -> Contender:
    def count(_: str) -> int:
        statistics = run(["perf", "report", "--stats", "-i", str(scratch / "perf.data")])
        return int(re.findall(r"SAMPLE events: +(\d+)", statistics)[0])

    return Contender("perf --call-graph dwarf",
                     ["perf", "record", "--no-buildid", "--no-buildid-cache", "-e", "task-clock", "-F", str(frequency),
                      "--call-graph", "dwarf", "-o", str(scratch / "perf.data"), "--"], count, is_parent=True)


def everyone(frequency: int, scratch: Path) -> list[Contender]:
    return [unprofiled(), floor(frequency), *ljprof_modes(frequency, scratch), jit_p(frequency, scratch),
            perf(frequency, scratch)]
