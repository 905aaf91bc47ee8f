#!/usr/bin/env python3
"""Measures what a zone costs, beside the same program without it.

    tests/benchmarks/zones.py [ROUNDS]

A run's time is the program's own CPU time for the fastest of 20 repeats.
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


def zone_loop(body: str, prelude: str) -> str:
    setup = f"""{prelude} local ljprof, x = require('ljprof'), 0
        local push, pop, zone = ljprof.zone_push, ljprof.zone_pop, ljprof.zone
        local function step(y) return y + 1 end"""
    return timed(setup, f"for _ = 1, {ZONE_COUNT} do {body} end")


def measure_zones(rounds: int) -> None:
    print("Time added by one zone")
    timing = [str(BUILD / "ljprof"), "record", "--quiet", "--zone-times", "--buffer-size", "16384", "-F", "1", "--"]
    cases: list[tuple[str, str, list[str]]] = [
        ("in a trace", "", []), ("interpreted", "require('ljprof') jit.off()", []), ("JIT off", "jit.off()", []),
        ("--zone-times", "", timing)]
    for name, body in ZONED.items():
        for case, prelude, before in cases:
            added = [seconds(zone_loop(body, prelude), *before) - seconds(zone_loop("x = step(x)", prelude), *before)
                     for _ in range(rounds)]
            print(f"  {name + ', ' + case:40}{spread([1e9 * time / ZONE_COUNT for time in added], ' ns')}")


if __name__ == "__main__":
    measure_zones(int(sys.argv[1]) if len(sys.argv) > 1 else 9)
