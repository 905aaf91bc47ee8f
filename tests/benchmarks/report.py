"""The time and memory that reading a large capture takes.

    /usr/bin/python3 tests/benchmarks/report.py

Ends with 1 if a report of 1 million samples and 50,000 distinct stacks takes 1 s or 200 MB, or if ten times the
samples take more than ten times the time, or half as much memory again.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(TESTS), str(TESTS / "consumers")]

from harness import LJPROF  # noqa: E402
from synthetic import synthetic_capture  # noqa: E402

SAMPLES = 1_000_000
STACKS = 50_000
RUNS = 5
VIEWS = [[], ["--collapsed"], ["--tree"], ["--lines"], ["--callers", "work_1"], ["--by", "dir"]]


def run_once(words):
    start = time.monotonic()
    process = subprocess.Popen([LJPROF, *words], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0
    return time.monotonic() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def measure(capture, samples, view):
    """Prints the medians, and returns those of the seconds and the megabytes."""
    runs = [run_once(["report", *view, capture.path]) for _ in range(RUNS)]
    seconds, cpu_seconds, megabytes = map(statistics.median, zip(*runs))
    print(f"{samples:>10,}  {seconds:7.2f}  {cpu_seconds:7.2f}  {megabytes:6.0f}  report {' '.join(view)}", flush=True)
    return seconds, megabytes


def main():
    print("   samples  seconds      CPU      MB  command")
    with tempfile.TemporaryDirectory() as folder:
        capture = synthetic_capture(Path(folder), "cpu", SAMPLES, STACKS)
        costs = [measure(capture, SAMPLES, view) for view in VIEWS]
        capture = synthetic_capture(Path(folder), "cpu", 10 * SAMPLES, STACKS)
        long_seconds, long_megabytes = measure(capture, 10 * SAMPLES, VIEWS[0])
    time_ratio, memory_ratio = long_seconds / costs[0][0], long_megabytes / costs[0][1]
    print(f"Ten times the samples take {time_ratio:.1f} times the time and {memory_ratio:.2f} times the memory.")
    too_costly = any(seconds >= 1 or megabytes >= 200 for seconds, megabytes in costs)
    return int(too_costly or time_ratio > 10 or memory_ratio > 1.5)


if __name__ == "__main__":
    sys.exit(main())
