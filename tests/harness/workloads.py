"""Comparing a workload's profile with the truth that the workload states."""

import shlex
import sys
from pathlib import Path

from .build import LJPROF, WORKLOADS
from .process import run


def check_workload(name, *record_options, luajit=("luajit",), seconds=1.5, env=None):
    """Asserts that tests/workloads/check passes."""
    env = {"LJPROF": shlex.quote(str(LJPROF)), "LUAJIT": shlex.join(map(str, luajit)), "SECS": seconds} | (env or {})
    result = run([sys.executable, WORKLOADS / "check", name, "--", *record_options], status=None, env=env)
    assert (result.returncode, result.stdout) == (0, f"{Path(name).stem}: ok\n"), result.stdout + result.stderr
