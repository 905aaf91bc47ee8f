"""Measures a recording of each real program, and how much each contender slows it."""

import os
import random
import tempfile
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import contenders
import real_programs
from contenders import Contender
from real_programs import Program, cpu_seconds, finish_load

WARM_UP_SECONDS = 1


@dataclass
class Recording:
    samples: int
    handler_median: float  # microseconds
    handler_tail: float
    recorder_percent: float  # of the program's CPU time
    warm_recorder_percent: float | None  # for a server, after its warm-up
    lost_percent: float
    bytes_a_sample: float


def new_directory(scratch: Path) -> Path:
    return Path(tempfile.mkdtemp(dir=scratch))


def warm_recorder_percent(program: Program, seconds: int) -> float:
    finish_load(program.load(WARM_UP_SECONDS))
    time.sleep(0.3)  # for the recorder to catch up
    recorder, server = cpu_seconds(program.process.pid), cpu_seconds(program.server_pid)
    finish_load(program.load(seconds))
    return 100 * (cpu_seconds(program.process.pid) - recorder) / (cpu_seconds(program.server_pid) - server)


def record(name: str, scratch: Path, seconds: int) -> Recording:
    """With default options, and nothing else running."""
    directory = new_directory(scratch)
    with real_programs.start(name, contenders.ljprof(999, directory).wrapper, directory) as program:
        warm = warm_recorder_percent(program, seconds) if program.server_pid else None
    assert program.ended
    capture = directory / "mixed.data"
    facts, own = contenders.info(capture), program.ended.own_seconds
    samples = facts["independent_samples"]
    return Recording(samples, facts["cost"]["handler_median_ns"] / 1000, facts["cost"]["handler_p99_ns"] / 1000,
                     100 * own / (program.ended.all_seconds - own), warm,
                     100 * facts["lost"] / (facts["samples"] + facts["lost"]), capture.stat().st_size / samples)


def on_core(core: int) -> list[str]:
    return ["taskset", "--cpu-list", str(core)]


def seconds_a_request(servers: list[Program], seconds: int, client_core: int) -> list[float]:
    def load_all(duration: int) -> list[int]:
        return list(map(finish_load, [server.load(duration, on_core(client_core)) for server in servers]))

    load_all(WARM_UP_SECONDS)
    before = [cpu_seconds(server.server_pid) for server in servers]
    requests = load_all(seconds)
    return [(cpu_seconds(server.server_pid) - start) / count for server, start, count in zip(servers, before, requests)]


def race(name: str, field: list[Contender], scratch: Path, seconds: int) -> list[float]:
    """Returns the program's own CPU time, for a run or a request, in the order of `field`.

    All run at once on one core, so that they meet the same changes in its speed. Profilers and clients get another.
    """
    cores = random.sample(sorted(os.sched_getaffinity(0)), len(os.sched_getaffinity(0)))
    programs: dict[int, Program] = {}
    with ExitStack() as running:
        for place in random.sample(range(len(field)), len(field)):
            wrapper = [*on_core(cores[-1]), *field[place].wrapper, *on_core(cores[0])]
            programs[place] = running.enter_context(
                real_programs.start(name, wrapper, new_directory(scratch), field[place].luajit_options))
        if name in real_programs.SERVERS:
            return seconds_a_request([programs[place] for place in sorted(programs)], seconds, cores[-1])
    endings = [programs[place].ended for place in sorted(programs)]
    return [ended.all_seconds - ended.own_seconds * one.is_parent for one, ended in zip(field, endings) if ended]
