"""Fixtures for the tests with real processes."""

import shutil
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness import AGENT, LJPROF, Profiler, ordinary_user  # noqa: E402


@pytest.fixture
def ljprof(tmp_path):
    """The built profiler, working in the test's own folder."""
    return Profiler(tmp_path)


@pytest.fixture
def public_path():
    """Like tmp_path, but an ordinary user can work in it too."""
    with tempfile.TemporaryDirectory(prefix="ljprof-test-") as folder:
        Path(folder).chmod(0o777)
        yield Path(folder)


@pytest.fixture
def unprivileged_ljprof(public_path):
    """Like `ljprof`, but never root. It is a copy, because the build may be out of that user's reach."""
    program, agent = (Path(shutil.copy(built, public_path)) for built in (LJPROF, AGENT))
    return Profiler(public_path, program, agent, **ordinary_user())
