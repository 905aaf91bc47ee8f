#!/usr/bin/env python3
"""What `record --mode wall --coroutines` costs the host and the recorder, and how right its total is."""

import argparse
import json
import os
import signal
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

LJPROF = Path(os.environ.get("LJPROF_BUILD", Path(__file__).resolve().parents[2] / "build")) / "ljprof"


class Work(NamedTuple):
    per_second: float
    per_cpu_second: float


def work(host: "subprocess.Popen[str]", seconds: float) -> Work:
    assert host.stdin and host.stdout
    print(seconds, file=host.stdin, flush=True)
    woken, cpu_seconds = map(float, host.stdout.readline().split())
    return Work(woken / seconds, woken / cpu_seconds)


def record(host: "subprocess.Popen[str]", sampler: str, seconds: float, capture: str) -> tuple[Work, float, float]:
    """Returns the host's work, the recorder's share of a core, and the mean number of coroutines that it saw."""
    began = time.monotonic()
    options = ["--mode", "wall", "--coroutines", "--sampler", sampler, "-o", capture, "-p", str(host.pid)]
    with subprocess.Popen([str(LJPROF), "record", *options], stderr=subprocess.PIPE) as recorder:
        assert recorder.stderr
        recorder.stderr.readline()
        done = work(host, seconds)
        recorder.send_signal(signal.SIGINT)
        _, recorder.returncode, usage = os.wait4(recorder.pid, 0)
    share = (usage.ru_utime + usage.ru_stime) / (time.monotonic() - began)
    report = subprocess.run([LJPROF, "report", "--waits", "--json", capture], capture_output=True, check=True)
    return done, share, sum(row["mean_waiting"] for row in json.loads(report.stdout))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--coroutines", type=int, default=10000)
    parser.add_argument("--megabytes", type=int, default=500)
    parser.add_argument("--seconds", type=float, default=6)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    command = [LJPROF, "record", "--paused", "--", "luajit", Path(__file__).with_suffix(".lua"), options.coroutines,
               options.megabytes]
    with (subprocess.Popen(list(map(str, command)), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as host,
          tempfile.TemporaryDirectory() as folder):
        assert host.stdout
        host.stdout.readline()
        print("sampler   host slower by   in CPU time   recorder's share of a core   coroutines seen")
        for sampler in ("agent", "outside"):
            results = []
            for _ in range(options.rounds):
                before = work(host, options.seconds / 2)
                done, share, seen = record(host, sampler, options.seconds, f"{folder}/capture.data")
                after = work(host, options.seconds / 2)
                results.append([*((a + b) / 2 / c - 1 for a, b, c in zip(before, after, done)), share, seen])
            slowdown, in_cpu_time, share, seen = (float(statistics.median(column)) for column in zip(*results))
            print(f"{sampler:7}   {slowdown:14.1%}   {in_cpu_time:11.1%}   {share:26.1%}   {seen:15,.0f}", flush=True)


if __name__ == "__main__":
    main()
