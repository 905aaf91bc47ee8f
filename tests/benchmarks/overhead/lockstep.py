"""Runs one program under several contenders at once, and gives each a slice of work in turn.

A virtual core's speed changes by half from one second to the next, which would drown a difference of one percent
between whole runs. Slices that are milliseconds apart meet the same speed.
"""

import os
import random
import statistics
import subprocess
from dataclasses import dataclass

from contenders import ENVIRONMENT, HERE, Contender, children_cpu_seconds

WARM_UP_SLICES = 5


@dataclass
class Result:
    slices: list[float]  # the CPU seconds of each
    samples_a_second: float
    seconds_outside: float  # of CPU time, in the profiler's own process

    def percent_over(self, other: "Result") -> float:
        return statistics.median(100 * (own / base - 1) for own, base in zip(self.slices, other.slices))


def take_slice(process: subprocess.Popen[str]) -> float:
    assert process.stdin and process.stdout
    print(file=process.stdin, flush=True)
    answer = process.stdout.readline()
    if not answer:
        raise SystemExit(f"{process.args!r} ended early: {process.communicate()[1]}")
    return float(answer)


def finish(one: Contender, process: subprocess.Popen[str], slices: list[float]) -> Result:
    before = children_cpu_seconds()
    output, errors = process.communicate()
    if process.returncode:
        raise SystemExit(f"{process.args!r} ended with {process.returncode}: {errors}")
    outside = children_cpu_seconds() - before - float(output)
    return Result(slices[WARM_UP_SLICES:], one.count(errors) / float(output), outside)


def race(field: list[Contender], program: str, slice_count: int) -> list[Result]:
    """Returns the results in the order of `field`."""
    core = str(random.choice(list(os.sched_getaffinity(0))))
    processes = [subprocess.Popen(one.luajit(str(HERE / "programs/slices.lua"), program, core), env=ENVIRONMENT,
                                  text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
                 for one in field]
    slices: list[list[float]] = [[] for _ in field]
    for _ in range(WARM_UP_SLICES + slice_count):
        for turn in random.sample(range(len(field)), len(field)):
            slices[turn].append(take_slice(processes[turn]))
    return list(map(finish, field, processes, slices))
