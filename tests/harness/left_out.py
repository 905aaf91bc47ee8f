"""On a machine without micromamba, scripts/test leaves out what needs conda-forge, and lists it. CI never does."""

import os

import pytest


def needs_conda(what):
    """Ends the running test here if `what` cannot be had, and puts it on the list."""
    if "LJPROF_LEFT_OUT" not in os.environ:
        return
    with open(os.environ["LJPROF_LEFT_OUT"], "a") as listing:
        print(f"{os.environ['PYTEST_CURRENT_TEST'].rpartition(' ')[0]}: {what}", file=listing)
    pytest.skip(f"needs {what} from conda-forge")
