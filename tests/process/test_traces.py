"""What is inlined in traces, found without a write to the VM."""

import re

import pytest
from harness import WORKLOADS, check_workload, run

# LuaJIT places hash keys by chance, and shares its hot counters by address. This program has no such keys, and its
# loop is hot on entry, before a call has been counted.
ONE_TRACE = """
    local sqrt = math.sqrt
    local function step(x) return sqrt(x + 7) end
    local function guarded(x) if x > 100 then return 0 end return step(x) end
    local x, rounds = 1, 0
    jit.opt.start("hotloop=1")
    repeat x, rounds = guarded(step(x)), rounds + 1 until rounds == 3e7
    print(x)
"""


def ir_of(dump):
    """Addresses differ from run to run."""
    return re.sub(r"0x[0-9a-f]+", "ADDRESS", dump)


def test_jit_dump_shows_the_same_ir_with_and_without_the_profiler(ljprof):
    command = ["luajit", "-jdump=tisT", ljprof.script(ONE_TRACE)]
    alone = run(command, cwd=ljprof.folder).stdout
    capture = ljprof.record(command, "--quiet", "-F", 10000)
    assert "FPMATH" in alone and capture.info()["states"]["trace"] > 100
    assert ir_of(capture.process.stdout) == ir_of(alone)
    assert "PROF" in ljprof.record(command, "--quiet", "--precise").process.stdout


def test_functions_that_leave_no_snapshot_keep_their_time_without_precise(ljprof):
    source = (WORKLOADS / "straight.lua").read_text()
    assert source.startswith("-- record: --precise")
    check_workload(ljprof.folder / ljprof.script(source.replace("record: --precise", "as it is", 1)), "-F", "10000")


@pytest.mark.parametrize("ending, least, most", [("collectgarbage()", 0, 1), ("jit.flush()", 30, 40)])
def test_only_a_flush_counts_as_one_though_a_collection_frees_numbers_too(ljprof, ending, least, most):
    capture = ljprof.record_lua(f"""
        for round = 1, 40 do
          load("local x = 0 for i = 1, 1e7 do x = x + i * " .. round .. " end return x")()
          {ending}
        end
    """)
    assert least <= capture.info()["flushes"] <= most
    assert len(capture.json("report", "--traces")) >= 30
