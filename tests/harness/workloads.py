"""Comparing a workload's profile with the truth that the workload states."""

import shlex
import sys

from .build import LJPROF, WORKLOADS
from .process import run


def check_workload(name, *record_options, luajit=("luajit",), seconds=1.5, env=None):
    """Asserts that tests/workloads/check passes."""
    env = {"LJPROF": shlex.quote(str(LJPROF)), "LUAJIT": shlex.join(map(str, luajit)), "SECS": seconds} | (env or {})
    assert run([sys.executable, WORKLOADS / "check", name, "--", *record_options], env=env).stdout == f"{name}: ok\n"
