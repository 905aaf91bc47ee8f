"""A tiny soak, and proof that the soak notices what it is there to notice."""

import re
import shlex

import pytest

from harness import LJPROF, ROOT, needs_conda, run

SOAK = [ROOT / "tests" / "soak" / "soak", "--seconds", 1]


def test_tiny_soak_passes():
    needs_conda("the LuaJITs that it takes turns with")
    output = run([*SOAK, "--samples", 35000, "--churn-seconds", 0, "--spinners", 1,
                  "--only", "digest|mixed|host wrk"]).stdout
    assert all(name in output for name in ("digest.lua", "mixed.lua", "host wrk"))
    assert int(re.search(r"^(\d+) stacks in \d+ runs, 0 failed", output, re.M)[1]) >= 35000


@pytest.mark.parametrize("harm, complaint", [
    ("os.execute('kill -SEGV $PPID')", "it ended with -11"),
    ("print('surprise')", "it printed 'surprise"),
    ("local clock = os.clock function os.clock() kept = {kept, ('x'):rep(4000) .. clock()} return clock() end",
     "the memory of the host grew"),
])
def test_soak_fails_when_profiling_harms_the_host(harm, complaint, tmp_path):
    harmful = tmp_path / "ljprof"
    harmful.write_text(f'#!/bin/sh\nLUA_INIT={shlex.quote(harm)} exec {shlex.quote(str(LJPROF))} "$@"\n')
    harmful.chmod(0o755)
    env = {"LJPROF_BUILD": tmp_path, "TMPDIR": tmp_path}
    assert complaint in run([*SOAK, "--samples", 0, "--churn-seconds", 3, "--spinners", 0], status=1, env=env).stdout
