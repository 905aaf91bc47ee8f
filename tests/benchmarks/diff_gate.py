#!/usr/bin/env python3
"""Measures how often `ljprof diff` catches a regression, and how often it fails a build that did not change.

The subject is luacheck, whose runs differ widely: its traces are flushed dozens of times. The regression makes
one of its stages 3.6 times as slow. Each trial draws its runs from a pool, which is recorded once, in turns.
"""

import argparse
import os
import random
import shutil
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LJPROF = Path(os.environ.get("LJPROF_BUILD", ROOT / "build")).resolve() / "ljprof"
MODULES = Path("/usr/share/lua/5.1")
GATES = {
    "five runs a side, --shares --fail-above 2": (5, ["--shares", "--fail-above", "2"]),
    "five runs a side, --fail-above 2": (5, ["--fail-above", "2"]),
    "one run a side, --fail-above 5": (1, ["--fail-above", "5"]),
}
CHECK = f"""package.path = "./?.lua;./?/init.lua;" .. package.path
arg = {{ "--no-cache", "{MODULES}/pl" }} require("luacheck.main")"""
START, END = "function stage.run(chstate)\n", "end\n\nreturn stage\n"
SPIN = """   local stop = start + 3.6 * (os.clock() - start)
   while os.clock() < stop do for _ = 1, 20000 do end end
"""


def record_pool(folder: Path, stage: str, size: int) -> None:
    for side in "old", "new":
        shutil.copytree(MODULES / "luacheck", folder / side / "luacheck", dirs_exist_ok=True)
    path = folder / "new/luacheck/stages" / f"{stage}.lua"
    path.write_text(path.read_text().replace(START, START + "   local start = os.clock()\n").replace(END, SPIN + END))
    for number in range(size):
        for side in "old", "new":
            capture = folder / side / f"{number}.data"
            if not capture.exists():
                subprocess.run([str(LJPROF), "record", "-q", "-o", str(capture), "--", "luajit", "-e", CHECK],
                               cwd=folder / side, stdout=subprocess.DEVNULL, check=False)


def failure(old: list[Path], new: list[Path], options: list[str]) -> str:
    """The gate's message, or nothing if it passes."""
    result = subprocess.run([str(LJPROF), "diff", *options, "--old", *map(str, old), "--new", *map(str, new)],
                            capture_output=True, text=True, check=False)
    if result.returncode and "grew by" not in result.stderr:
        raise SystemExit(result.stderr)
    return result.stderr if result.returncode else ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stage", default="detect_unused_fields", help="the one that is made slower")
    parser.add_argument("--pool", type=int, default=15, help="runs of each version")
    parser.add_argument("--rounds", type=int, default=1, help="of 25 trials with the regression and 20 without")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the pool for the next time")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = (options.keep or Path(temporary)).resolve()
        record_pool(folder, options.stage, options.pool)
        old, new = (sorted((folder / side).glob("*.data")) for side in ("old", "new"))
        for title, (runs, words) in GATES.items():
            draw = random.Random(1).sample
            slower = [failure(draw(old, runs), draw(new, runs), words) for _ in range(25 * options.rounds)]
            alike = [failure(both[:runs], both[runs:], words)
                     for both in (draw(old, 2 * runs) for _ in range(20 * options.rounds))]
            print(f"{title}: caught {sum(map(bool, slower))} of {len(slower)}, "
                  f"naming the stage in {sum(options.stage in text for text in slower)}; "
                  f"{sum(map(bool, alike))} false failures in {len(alike)}")


if __name__ == "__main__":
    main()
