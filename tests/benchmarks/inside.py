#!/usr/bin/env python3
"""Measures what alloc mode and zones cost, each beside the same program without them.

    tests/benchmarks/inside.py [ROUNDS]

A run's time is the program's own CPU time for the fastest of 20 repeats, each of which takes several samples.
The runs are interleaved; a figure is the median of the rounds, with the quartiles after it.
"""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("LJPROF_BUILD", ROOT / "build")).resolve()

ALLOCATING_SETUP = "local kept = {} local function tree(n) return n == 0 and {} or { tree(n - 1), tree(n - 1) } end"
ALLOCATING = {
    "small tables": "for i = 1, 1e5 do kept[i % 64 + 1] = { i, i } end",
    "closures": "for i = 1, 1e5 do kept[i % 64 + 1] = function() return i end end",
    "strings": "for i = 1, 1e5 do kept[i % 64 + 1] = 'item ' .. i end",
    "trees": "for i = 1, 16 do kept[i % 4 + 1] = tree(12) end",
}
ZONED = {
    "zone_push + zone_pop": "push('physics') x = step(x) pop()",
    "zone": "x = zone('physics', step, x)",
}
ZONE_COUNT = 20_000
REPEATS = 20


def timed(setup: str, body: str) -> str:
    return f"""{setup} local function part() {body} end
        local best = math.huge
        for _ = 1, {REPEATS} do local start = os.clock() part() best = math.min(best, os.clock() - start) end
        print(best)"""


def seconds(source: str, *before: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        env = dict(os.environ, LUA_PATH=f"{BUILD}/?.lua;;")
        return float(subprocess.check_output([*before, "luajit", "-e", source], cwd=folder, env=env))


def spread(values: list[float], unit: str) -> str:
    low, middle, high = statistics.quantiles(values, n=4)
    return f"{middle:6.1f}{unit}  ({low:.1f} to {high:.1f})"


def recording(*options: str) -> list[str]:
    return [str(BUILD / "ljprof"), "record", "--quiet", *options, "--"]


def measure_allocations(rounds: int) -> None:
    print("Slowdown in alloc mode")
    for name, body in ALLOCATING.items():
        source = timed(ALLOCATING_SETUP, body)
        ratios = [seconds(source, *recording("--mode", "alloc")) / seconds(source) for _ in range(rounds)]
        print(f"  {name:40}{spread([100 * (ratio - 1) for ratio in ratios], '%')}")


def zone_loop(body: str, prelude: str) -> str:
    setup = f"""{prelude} local ljprof, x = require('ljprof'), 0
        local push, pop, zone = ljprof.zone_push, ljprof.zone_pop, ljprof.zone
        local function step(y) return y + 1 end"""
    return timed(setup, f"for _ = 1, {ZONE_COUNT} do {body} end")


def measure_zones(rounds: int) -> None:
    print("Time added by one zone")
    timing = recording("--zone-times", "--buffer-size", "16384", "-F", "1")
    cases: list[tuple[str, str, list[str]]] = [
        ("in a trace", "", []), ("interpreted", "require('ljprof') jit.off()", []), ("JIT off", "jit.off()", []),
        ("--zone-times", "", timing)]
    for name, body in ZONED.items():
        for case, prelude, before in cases:
            added = [seconds(zone_loop(body, prelude), *before) - seconds(zone_loop("x = step(x)", prelude), *before)
                     for _ in range(rounds)]
            print(f"  {name + ', ' + case:40}{spread([1e9 * time / ZONE_COUNT for time in added], ' ns')}")


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 15
    measure_allocations(count)
    measure_zones(max(2, count // 3))
