"""Whether recording, `report` and `view` grow in proportion: each at a usual size, and at ten times that.

    /usr/bin/python3 tests/benchmarks/growth.py [functions file-size traces processes captures]

It prints CPU time in milliseconds and peak memory in MB. It ends with 1 if a sample is lost, or if ten times the
size takes more than fifteen times the time.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent))

from harness import LJPROF, Capture  # noqa: E402

MOST_GROWTH = 15


@dataclass
class Subject:
    size: int
    unit: str
    command: Callable[[int], list[str]]
    copies: bool = False  # the size counts copies of one capture


def lua(script: str, *arguments: object) -> list[str]:
    return ["luajit", str(HERE / script), *map(str, arguments)]


def processes(count: int) -> list[str]:
    return ["sh", "-c", f'for i in $(seq {count}); do "$@"; done', "sh", *lua("many_traces.lua", 2, 2000)]


SUBJECTS = {
    "functions": Subject(5000, "in a file", lambda size: lua("many_functions.lua", 1, size, 0, size * 4000)),
    "file-size": Subject(2, "MB, 3 files", lambda size: lua("many_functions.lua", 3, size * 160, 100, size * 1e7)),
    "traces": Subject(1000, "loops", lambda size: lua("many_traces.lua", size, 500)),
    "processes": Subject(30, "processes", processes),
    "captures": Subject(144, "captures", lambda size: lua("many_traces.lua", 100, 2000), copies=True),
}


def cost_of(*words: object) -> tuple[float, float]:
    """A process of its own starts the command: a child's peak memory begins as its parent's."""
    with tempfile.NamedTemporaryFile("r") as result:
        process = subprocess.Popen(["time", "-f", "%M", "-o", result.name, LJPROF, *map(str, words)],
                                   stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        assert process.returncode == 0, words
        return 1000 * (usage.ru_utime + usage.ru_stime), int(result.read()) * 1024 / 1e6


def measure(name: str, subject: Subject, size: int, folder: Path) -> tuple[list[float], int]:
    """Prints a row. Returns the three times, and the samples that were lost."""
    paths = [folder / "recorded.data"]
    subprocess.run([LJPROF, "record", "-F", "4000", "-o", paths[0], "--", *subject.command(size)], cwd=folder,
                   check=True, stderr=subprocess.DEVNULL)
    info = Capture(paths[0]).info()
    if subject.copies:
        paths = [Path(shutil.copy(paths[0], folder / f"{number}.data")) for number in range(size)]
    recorder = 1000 * info["cost"]["recorder_cpu_seconds"]
    report, view = cost_of("report", *paths), cost_of("view", "-o", folder / "page.html", *paths)
    print(f"{name:<10} {size:>7,} {subject.unit:<12} {info['samples']:>8,} {info['lost']:>5} {recorder:>9.0f}"
          f" {report[0]:>7.0f} {report[1]:>5.0f} {view[0]:>7.0f} {view[1]:>5.0f}", flush=True)
    return [recorder, report[0], view[0]], info["lost"]


def main() -> int:
    print(f"{'':<31} {'samples':>8} {'lost':>5} {'recorder':>9} {'report':>7} {'MB':>5} {'view':>7} {'MB':>5}")
    failed = False
    for name in sys.argv[1:] or SUBJECTS:
        subject = SUBJECTS[name]
        with tempfile.TemporaryDirectory() as folder:
            (usual, lost), (large, more_lost) = (measure(name, subject, size, Path(folder))
                                                 for size in (subject.size, 10 * subject.size))
        failed |= bool(lost or more_lost) or any(b > MOST_GROWTH * a for a, b in zip(usual, large))
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
