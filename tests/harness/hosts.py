"""Real programs that embed LuaJIT."""

from pathlib import Path

import pytest

from .build import ROOT
from .left_out import needs_conda
from .process import run


def find_host(name):
    """Returns the executable of a host of tests/hosts and the variables that it needs. Fetches it if need be."""
    get = ROOT / "tests" / "hosts" / "get"
    if name in run([get, "--list-absent"]).stdout.split():
        pytest.skip(f"Debian has no {name} for this processor")
    if name in run([get, "--list-conda"]).stdout.split():
        needs_conda(name)
    executable = Path(run([get, name], timeout=1200).stdout.strip())
    return executable, dict(line.split("=", 1) for line in run([get, "--env", name]).stdout.splitlines())
