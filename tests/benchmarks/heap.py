"""The time and memory that a look at a large heap takes. It needs 4 GB of free memory.

    /usr/bin/python3 tests/benchmarks/heap.py

The heap is a cache with string keys, so that a traversal meets its objects in no order. Ends with 1 if a target is
missed: at 1 GB, under 10 s and twice the heap's size; a hold of at most 1.5 times a plain process_vm_readv of the
same size; and for each byte, at most 1.5 times the time that 100 MB take.
"""

import ctypes
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from harness import LJPROF, Capture, started  # noqa: E402

RUNS = 3
PROGRAM = """
    collectgarbage("stop")
    cache = {}
    local format, filler = string.format, ("x"):rep(70)
    for i = 1, %d / 3 do cache[format("key %%d", i)] = {body = format("%%d%%s%%d", i, filler, i), hits = i} end
    io.write("ready\\n") io.stdout:flush() io.read()
"""


class Look(NamedTuple):
    heap_bytes: float
    seconds: float
    peak_bytes: float
    held_seconds: float
    plain_seconds: float


def plain_copy_seconds(pid: int, size: int) -> float:
    """Reads the largest mappings into memory that has been touched already."""
    ranges = []
    for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
        if line.split()[1] == "rw-p":
            start, end = (int(address, 16) for address in line.split()[0].split("-"))
            ranges.append((end - start, start))
    buffer = ctypes.create_string_buffer(size)
    ctypes.memset(buffer, 1, size)
    read, vector, done = ctypes.CDLL(None).process_vm_readv, ctypes.c_size_t * 2, 0
    read.restype = ctypes.c_ssize_t
    began = time.monotonic()
    for length, start in sorted(ranges, reverse=True):
        length = min(length, size - done)
        done += max(0, read(pid, vector(ctypes.addressof(buffer) + done, length), 1, vector(start, length), 1, 0))
    return (time.monotonic() - began) * size / done


def take_look(pid: int, path: Path) -> tuple[float, float]:
    began = time.monotonic()
    child = os.spawnv(os.P_NOWAIT, LJPROF, [LJPROF, "heap", "-q", "-o", path, "-p", str(pid)])
    _, status, usage = os.wait4(child, 0)
    assert status == 0
    return time.monotonic() - began, usage.ru_maxrss * 1024


def measure(objects: int, folder: Path) -> Look:
    looks = []
    with started(["luajit", "-e", PROGRAM % objects], stdin=subprocess.PIPE) as process:
        process.stdout.readline()
        for _ in range(RUNS):
            seconds, peak = take_look(process.pid, folder / "heap.data")
            facts = Capture(folder / "heap.data").info()["heap"]
            plain = plain_copy_seconds(process.pid, facts["copied_bytes"])
            looks.append(Look(facts["lua_bytes"], seconds, peak, facts["held_seconds"], plain))
    look = Look(*(statistics.median(values) for values in zip(*looks)))
    print(f"{look.heap_bytes / 1e6:5.0f} MB, {objects:>10,} objects: {look.seconds:5.2f} s, "
          f"memory {look.peak_bytes / look.heap_bytes:.2f} x the heap, held {look.held_seconds * 1e3:4.0f} ms, "
          f"{look.held_seconds / look.plain_seconds:.2f} x a plain copy")
    return look


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        small, large = (measure(objects, Path(folder)) for objects in (1_000_000, 10_000_000))
    growth = large.seconds / large.heap_bytes / (small.seconds / small.heap_bytes)
    print(f"time for each byte: {growth:.2f} x that of the small heap")
    is_met = large.seconds < 10 and large.peak_bytes < 2 * large.heap_bytes and growth <= 1.5
    return 0 if is_met and large.held_seconds <= 1.5 * large.plain_seconds else 1


if __name__ == "__main__":
    sys.exit(main())
