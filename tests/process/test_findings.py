"""Each finding of `report`, on captures with enough evidence for it and with too little."""

import pytest
from harness.crafted import AT_ENTRY, BLACKLISTED, COMPILED_SINCE, FLUSH, JIT_OFF, TRACE_EXIT, Crafted

DRAW, WALK = "M.draw (lib/ui/draw.lua:4)", "walk (lib/data/tree.lua:9)"


@pytest.fixture
def findings(tmp_path):
    """Fills a capture up to 1,000 samples with compiled code, and lists its findings."""
    def of(crafted):
        crafted.sample(f"{DRAW}*", 1000 - len(crafted.samples), state="trace")
        rows = crafted.save(tmp_path / "findings").json("report", "--findings")
        return [(row["kind"], row["samples"], row["text"]) for row in rows]

    return of


@pytest.mark.parametrize("collecting, other, kinds", [(300, 700, ["gc"]), (210, 790, []), (6, 4, [])])
def test_a_finding_needs_strong_evidence(tmp_path, collecting, other, kinds):
    capture = Crafted().sample(f"{WALK};[gc]", collecting, state="gc").sample(DRAW, other).save(tmp_path / "gc")
    assert [row["kind"] for row in capture.json("report", "--findings")] == kinds
    assert (f"{WALK} sets off 100%" in capture.text("report")) == bool(kinds)


def test_code_that_only_reaches_a_blacklisted_function_is_not_called_blacklisted(findings):
    [(_, _, text)] = findings(Crafted().sample(WALK, 300).abort(WALK, "blacklisted", AT_ENTRY))
    assert text == f"{WALK} stays interpreted: reaches blacklisted code."


def test_without_lua_frames_a_busy_collector_leads_to_the_states(tmp_path):
    capture = Crafted().sample("[state gc]", 100, state="gc").save(tmp_path / "none")
    assert [row["command"] for row in capture.json("report", "--findings")] == ["ljprof report --states"]


def test_storms_of_side_traces_and_flushes_are_found(tmp_path):
    crafted = Crafted().sample(f"{WALK};[jit compiler]", 100, state="record")
    for number in range(2, 22):
        crafted.add(FLUSH, 0, 1)
        side = crafted.trace(number, WALK, kind=2, parent=1, exit=number, root=1, root_start=f"{WALK}@10")
        crafted.sample(f"{WALK}*", 20, state="trace", trace=side)
    side_traces, flushes = crafted.save(tmp_path / "storm").json("report", "--findings")
    assert "#1 (lib/data/tree.lua:10) has at least 20 side traces" in side_traces["text"]
    assert "about 20 times" in flushes["text"] and flushes["samples"] == 100


@pytest.mark.parametrize("count, is_found", [(200, True), (110, False)])
def test_a_busy_exit_is_found_with_its_line(findings, count, is_found):
    crafted = Crafted()
    crafted.sample(f"{WALK}@12*;[trace exit]", count, state="exit", trace=crafted.trace(7, f"{WALK}@10"), position=3,
                   flags=TRACE_EXIT)
    found = ("exits", count, "Trace #7 keeps leaving by exit 3 (lib/data/tree.lua:12).")
    assert findings(crafted) == [found] * is_found


@pytest.mark.parametrize("each, is_found", [(50, True), (35, False)])
def test_the_stages_of_the_compiler_add_up(findings, each, is_found):
    crafted = Crafted()
    for state in ("record", "optimize", "assemble"):
        crafted.sample(f"{WALK};[jit compiler]", each, state=state)
    assert findings(crafted) == [("compiler", 3 * each, "The JIT compiler is busy making traces.")] * is_found


@pytest.mark.parametrize("count, is_found", [(900, True), (55, False)])
def test_a_jit_that_is_off_is_one_finding_for_all_loops(findings, count, is_found):
    reason = "JIT compilation disabled for the whole VM"
    crafted = Crafted().abort(f"{WALK}@10", reason, JIT_OFF).sample(WALK, count)
    crafted.abort("other (app.lua:1)@2", reason, JIT_OFF).sample("other (app.lua:1)", 50)
    assert findings(crafted) == [("jit_off", count + 50, f"Lua code is interpreted: {reason}.")] * is_found


@pytest.mark.parametrize("reason, flags, text", [
    ("NYI: bytecode FNEW", 0, "The loop at lib/data/tree.lua:10 stays interpreted: NYI: bytecode FNEW."),
    ("NYI: bytecode FNEW", AT_ENTRY, f"{WALK} stays interpreted: NYI: bytecode FNEW."),
    ("trace too long", COMPILED_SINCE, "The loop at lib/data/tree.lua:10 is compiled only in part: trace too long."),
    ("", BLACKLISTED, "The loop at lib/data/tree.lua:10 is blacklisted, and stays interpreted."),
    ("JIT compilation disabled for function", JIT_OFF,
     "The loop at lib/data/tree.lua:10 stays interpreted: JIT compilation disabled for function."),
])
def test_code_that_is_not_compiled_is_found_with_its_fate_and_reason(findings, reason, flags, text):
    assert findings(Crafted().abort(f"{WALK}@10", reason, flags).sample(WALK, 300)) == [("not_compiled", 300, text)]


@pytest.mark.parametrize("reason, count", [("NYI: bytecode FNEW", 55), ("", 300)])
def test_an_interpreted_loop_that_is_cheap_or_unexplained_is_no_finding(findings, reason, count):
    assert findings(Crafted().abort(f"{WALK}@10", reason).sample(WALK, count)) == []


def test_only_the_three_costliest_loops_are_found(findings):
    crafted = Crafted()
    for count in (100, 250, 150, 200):
        crafted.abort(f"f (app.lua:{count})", "trace too long").sample(f"f (app.lua:{count})", count)
    assert [samples for _, samples, _ in findings(crafted)] == [250, 200, 150]


@pytest.mark.parametrize("mode", ["cpu", "alloc"])
@pytest.mark.parametrize("count, is_found", [(100, True), (55, False)])
def test_incomplete_stacks_are_found_in_time_and_in_bytes(findings, mode, count, is_found):
    found = ("incomplete", count, "Many stacks are incomplete, so the totals of callers are too low.")
    assert findings(Crafted(mode).sample(f"[unknown: trace];{WALK}", count)) == [found] * is_found


@pytest.mark.parametrize("argument, kind", [("", "jit_off"), ("spin", "not_compiled")])
def test_a_real_jit_off_is_told_apart_for_the_vm_and_for_one_function(ljprof, argument, kind):
    capture = ljprof.record_lua(f"""
        local function spin() local x = 1 for i = 1, 1e6 do x = (x * 31 + i) % 65521 end end
        jit.off({argument})
        while os.clock() < 0.4 do spin() end
    """)
    assert [row["kind"] for row in capture.json("report", "--findings")] == [kind]


def test_a_loop_that_is_retrying_after_a_flush_is_not_said_to_stay_interpreted(findings):
    crafted = Crafted().abort(f"{WALK}@10", "", COMPILED_SINCE).abort(f"{WALK}@10", "leaving loop in root trace")
    assert findings(crafted.sample(WALK, 300)) == []
