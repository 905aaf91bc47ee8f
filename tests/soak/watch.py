"""Runs a command while following its processes: their memory, and whether they still get anywhere."""

import contextlib
import os
import signal
import subprocess
import tempfile
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path

import psutil

# A starved program is slow but not hung, so a hang is judged by CPU time.
IDLE_SECONDS = 90
SPARE_CPU_SECONDS = 60
MEMORY_STEP_SECONDS = 0.25


@dataclass
class Outcome:
    status: int = 0
    output: str = ""
    hang: str = ""
    is_interrupted: bool = False
    # Resident memory that no file backs, at even steps of the host's CPU time.
    recorder_kb: list[int] = field(default_factory=list)
    host_kb: list[int] = field(default_factory=list)


def memory_kb(process: psutil.Process) -> int:
    lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith(("RssAnon:", "RssShmem:")))


def look(root: psutil.Process) -> tuple[float, int, int]:
    """Returns the CPU seconds of all but the recorder, the recorder's memory, and that of its largest descendant."""
    seconds, recorder_kb, host_kb = 0.0, 0, 0
    for process in [root, *root.children(recursive=True)]:
        with contextlib.suppress(psutil.NoSuchProcess, FileNotFoundError, ProcessLookupError):
            if process.name() == "ljprof":
                recorder_kb = max(recorder_kb, memory_kb(process))
                host_kb = max([host_kb, *map(memory_kb, process.children(recursive=True))])
            else:
                seconds += sum(process.cpu_times()[:4])
    return seconds, recorder_kb, host_kb


def end(root: psutil.Process) -> None:
    """Gives the recorder time to finish its capture."""
    processes = [root, *root.children(recursive=True)]
    os.killpg(root.pid, signal.SIGTERM)
    for process in psutil.wait_procs(processes, timeout=30)[1]:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()


def ends_within(process: subprocess.Popen[bytes], seconds: float) -> bool:
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(seconds)
    return process.returncode is not None


def follow(process: subprocess.Popen[bytes], seconds: int, stopping: threading.Event) -> Outcome:
    outcome, root = Outcome(), psutil.Process(process.pid)
    used, progressed = 0.0, time.monotonic()
    # A look reads all of /proc, so a longer run gets fewer.
    while not ends_within(process, min(seconds / 10, 3)) and not stopping.is_set() and not outcome.hang:
        now_used, recorder_kb, host_kb = look(root)
        if now_used != used:
            progressed = time.monotonic()
        used = now_used
        while len(outcome.host_kb) * MEMORY_STEP_SECONDS < used:
            outcome.recorder_kb.append(recorder_kb)
            outcome.host_kb.append(host_kb)
        if time.monotonic() - progressed > IDLE_SECONDS:
            outcome.hang = f"it used no CPU for {IDLE_SECONDS} s"
        elif used > seconds * (os.cpu_count() or 1) + SPARE_CPU_SECONDS:
            outcome.hang = f"it was still busy after {used:.0f} CPU seconds"
    if process.poll() is None:
        outcome.is_interrupted = not outcome.hang
        end(root)
    outcome.status = process.wait()
    return outcome


def watch(command: list[str], environment: dict[str, str], seconds: int, stopping: threading.Event) -> Outcome:
    """Runs a command that works for $SECS seconds. Ends it if it hangs, or when `stopping` is set."""
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        process = subprocess.Popen(command, env=os.environ | environment | {"SECS": str(seconds)}, process_group=0,
                                   stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        outcome = follow(process, seconds, stopping)
        output.seek(0)
        outcome.output = output.read()
    return outcome
