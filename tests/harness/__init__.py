"""What the tests with real processes share. The fixtures are in conftest.py."""

from .build import AGENT, ARCH, BUILD, LJPROF, ROOT, WORKLOADS, compile_c, luajit_flags
from .capture import Capture, Stacks
from .hosts import find_host
from .left_out import needs_conda
from .process import Finished, ordinary_user, run, started, wait_until
from .recorder import Profiler
from .statistics import assert_share
from .workloads import check_workload

__all__ = [
    "AGENT",
    "ARCH",
    "BUILD",
    "LJPROF",
    "ROOT",
    "WORKLOADS",
    "Capture",
    "Finished",
    "Profiler",
    "Stacks",
    "assert_share",
    "check_workload",
    "compile_c",
    "find_host",
    "luajit_flags",
    "needs_conda",
    "ordinary_user",
    "run",
    "started",
    "wait_until",
]
