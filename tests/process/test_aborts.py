"""report --aborts: what stayed interpreted, and why."""

import pytest
from harness import check_workload, find_host

RATE = ("-F", "4000")
BOTH_WAYS = pytest.mark.parametrize("options", [(), ("--jit-events",)], ids=["read-only", "events"])
SPIN = "local function spin(f) local stop = os.clock() + 0.7 repeat f() until os.clock() > stop end jit.off(spin)\n"


def costly_rows(capture, share=0.1):
    """By line, those with over that share of the time."""
    least = capture.info()["samples"] * share
    return {row["line"]: row for row in capture.json("report", "--aborts") if row["samples"] > least}


def record(ljprof, source, options=(), **more):
    """`source` starts on line 2."""
    return ljprof.record_lua(SPIN + source.strip("\n"), *RATE, *options, **more)


@BOTH_WAYS
def test_the_planted_loops_are_listed_and_the_compiled_one_is_not(options):
    check_workload("aborts", *options, seconds=1)


CLOSURES = """
local function makes_closures()
  for i = 1, 1000 do
    local step = function() return i end
  end
end
spin(makes_closures)
"""


@pytest.mark.parametrize("host", ["luajit-debian", "luajit-nogc64", "luajit-openresty"])
@BOTH_WAYS
def test_a_blacklisted_loop_names_the_bytecode_and_its_line(ljprof, host, options):
    luajit, env = find_host(host)
    capture = record(ljprof, CLOSURES, options, luajit=[luajit], env=env)
    row = costly_rows(capture)[3]
    assert (row["reason"], row["stop"]["line"], row["kind"]) == ("NYI: bytecode FNEW", 4, "loop")
    assert row["blacklisted"] and row["inferred"] == (not options)
    assert "NYI: bytecode FNEW at line 4" in capture.text("report", "--aborts")


@BOTH_WAYS
def test_more_aborting_loops_than_the_penalty_cache_holds_keep_their_reasons(ljprof, options):
    loops = "".join(f"all[{n}] = function() for i = 1, 20000 do C.div(i, {n}) end end\n" for n in range(1, 201))
    capture = ljprof.record_lua(
        "local ffi = require('ffi') ffi.cdef('struct d { int q, r; } div(int, int);') local C, all = ffi.C, {}\n"
        + loops + "for _ = 1, 3 do for n = 1, #all do all[n]() end end", *RATE, *options)
    rows = [row for row in capture.json("report", "--aborts") if row["kind"] == "loop" and 2 <= row["line"] <= 201]
    assert {row["reason"] for row in rows} == {"NYI: unsupported C function type"}
    # Without events, a loop has to be sampled to be listed.
    assert len(rows) == 200 if options else len(rows) > 150


@BOTH_WAYS
def test_an_aborting_side_trace_is_charged_to_its_loop(ljprof, options):
    row = costly_rows(record(ljprof, """
local function callee() return function() end end
local function branches(from)
  local x = 0
  for i = 1, 3000 do
    if i > from then callee() else x = x + i end
  end
end
branches(3000)
spin(function() branches(500) end)
""", options), share=0.02)
    assert row[2]["reason"] == "NYI: bytecode FNEW" and row[2]["kind"] == "function"
    assert row[5]["partly_compiled"] and not row[5]["blacklisted"]
    if options:
        assert row[5]["parent"] and row[5]["exit"] is not None and row[5]["aborts"]
        assert (row[5]["reason"], row[5]["stop"]["line"]) == ("NYI: bytecode FNEW", 2)
    else:
        assert row[5]["missed"] and "missed" in row[5]["reason"]


@BOTH_WAYS
def test_a_blacklisted_pairs_loop_is_listed_once(ljprof, options):
    capture = record(ljprof, """
local set = {} for i = 1, 1000 do set["key" .. i] = i end
spin(function()
  for key in pairs(set) do
    local _ = function() return key end
  end
end)
""", options)
    rows = [row for row in capture.json("report", "--aborts") if row["line"] == 4]
    assert [(row["reason"], row["blacklisted"]) for row in rows] == [("NYI: bytecode FNEW", True)]


@BOTH_WAYS
def test_a_hot_stitch_names_the_builtin(ljprof, options):
    row = costly_rows(record(ljprof, """
spin(function()
  for _ = 1, 1000 do string.gsub("some words to look at", "%a+", "%0") end
end)
""", options))[3]
    assert row["stitched"] and row["inferred"] and "string.gsub" in row["reason"]


@pytest.mark.parametrize("host, flags, words", [("luajit-debian", ["-joff"], "VM"), ("luajit-nojit", [], "build")])
def test_a_jit_that_is_off_is_the_reason(ljprof, host, flags, words):
    luajit, env = find_host(host)
    source = "local x = 1\nfor i = 1, 2e7 do x = (x * 31 + i) % 65521 end"
    row = costly_rows(ljprof.record_lua(source, *RATE, luajit=[luajit, *flags], env=env))[2]
    assert row["jit_off"] and not row["blacklisted"] and words in row["reason"]


def test_loops_that_compile_after_an_abort_are_not_listed(ljprof):
    capture = ljprof.record_lua("""
        local x = 1
        for _ = 1, 30000 do
          for i = 1, 1000 do x = (x * 31 + i) % 65521 end
        end
    """, *RATE)
    assert costly_rows(capture) == {}


def test_entering_compiled_code_is_charged_to_the_interpreted_caller(ljprof):
    capture = record(ljprof, """
local function double(x) return 2 * x end
local function caller() for i = 1, 1000 do double(double(double(i))) end end
jit.off(caller)
spin(caller)
""")
    assert [row for row in capture.json("report", "--aborts") if row["partly_compiled"]] == []
    assert 3 in costly_rows(capture)


def test_a_compiled_loop_is_not_listed_for_leaving_its_trace_to_finish_a_collection(ljprof):
    # Weak tables are cleared in the one phase that cannot run inside a trace.
    capture = record(ljprof, """
local weak, kept = setmetatable({}, { __mode = "v" }), {}
for i = 1, 20000 do weak[i] = i end
collectgarbage("setpause", 105)
spin(function() for i = 1, 1e5 do kept[1] = { i } end end)
""")
    finishing = capture.stacks("--state", "gc", "--split", "trace")
    outside_traces = sum(count for stack, count in finishing.items() if "[trace" not in "".join(stack))
    assert outside_traces > 0.05 * capture.info()["samples"]
    assert [row for row in capture.json("report", "--aborts") if row["line"] == 5 and row["kind"] == "loop"] == []


def test_a_stitch_is_not_hidden_by_the_abort_of_a_cheap_path(ljprof):
    capture = ljprof.record_lua("""
        local text, sum = ("ab "):rep(10), 0
        for i = 1, 3e5 do
          local size = #text:gsub("%a+", "x")
          sum = sum + math.sin(i) * math.cos(size + i) + math.exp(-i)
          if i % 5000 == 0 then closure = function() end end
        end
    """, "--jit-events", "-F", 5000)
    loop = capture.json("report", "--aborts")[0]
    assert loop["line"] == 2 and loop["aborts"] > 0
    assert loop["stitched"] and "string.gsub" in loop["reason"]
