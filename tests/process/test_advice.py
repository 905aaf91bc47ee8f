"""--aborts and the findings, against what `luajit -jv` says of the same run."""

import re
from pathlib import Path

import pytest
from harness import compile_c, find_host, luajit_flags
from harness.crafted import FLUSH, Crafted
from harness.verbose_jit import VerboseLog, normal_place, normal_reason

BUILTIN_LOOPS = Path(__file__).with_name("builtin_loops.lua")
LUACHECK = ["/usr/bin/luacheck", "--no-cache", "-q", "/usr/share/lua/5.1/luacheck/stages"]
STITCH = re.compile(r"NYI: (?:FastFunc|C function) (\S+), so the trace is stitched")


def record_verbosely(ljprof, words, *options, host="luajit-debian", **more):
    luajit, env = find_host(host)
    capture = ljprof.record([luajit, "-jv=jit.log", *words], *options, env=env, **more)
    return capture, VerboseLog((ljprof.folder / "jit.log").read_text())


def findings(capture):
    return {row["kind"]: row["text"] for row in capture.json("report", "--findings")}


def stitches(rows):
    return {normal_place(row["file"], row["line"]): STITCH.match(row["reason"])[1] for row in rows if row["stitched"]}


def false_reasons(rows, log):
    """The rows that give a reason which LuaJIT never gave for a trace that starts there."""
    return [row for row in rows if not (row["stitched"] or row["missed"] or row["jit_off"] or row["partly_compiled"])
            and normal_reason(row["reason"]) not in log.aborts[normal_place(row["file"], row["line"])]]


@pytest.mark.parametrize("host", ["luajit-debian", "luajit2-debian", "luajit-conda", "luajit-openresty",
                                  "luajit-nogc64", "luajit-noffi"])
def test_a_loop_over_each_builtin_is_stitched_exactly_where_luajit_says(ljprof, host):
    capture, log = record_verbosely(ljprof, [BUILTIN_LOOPS], "-F", 10000, host=host)
    groups = set(re.findall(r"(?m)^group\d+", capture.process.stdout))
    rows = [row for group in groups for row in capture.json("report", "--aborts", "--focus", rf"\({group}/")
            if row["file"].startswith("group") and row["kind"] == "loop"]
    # -jv calls a method by its type, as "io.method.flush", and has only an address for some builtins.
    shown = {place: re.split("[.:]", name)[-1] for place, name in stitches(rows).items()}
    truth = {place: {name.split(".")[-1] for name in names} for place, names in log.stitches.items()
             if re.fullmatch(r"\d+:1", place)}
    assert len(truth) > 25 and shown.keys() == truth.keys()
    assert {place: name for place, name in shown.items() if name not in truth[place]} == {}
    assert false_reasons(rows, log) == []


def test_a_builtin_on_a_path_that_is_not_compiled_is_not_blamed_for_a_stitch(ljprof):
    capture, log = record_verbosely(ljprof, [ljprof.script("""
        local function make_closure(i) return function() return i end end
        local size = 0
        for i = 1, 1e6 do
          if i % 4 == 0 and i > 2000 then
            make_closure(i)
            size = size + #string.format("%.6f %.6f %.6f", i / 3, i / 7, i / 11)
          end
        end
    """)], "-F", 4000)
    rows = capture.json("report", "--aborts")
    assert not log.stitches and 3 in [row["line"] for row in rows] and stitches(rows) == {}


def test_the_advice_on_luacheck_agrees_with_luajit(ljprof):
    capture, log = record_verbosely(ljprof, LUACHECK, "-F", 2000, status=None)
    found = findings(capture)
    count, line = re.search(r"flushed (\d+) times, for lack of room for machine code.* with (.*)\.$",
                            found["flushes"]).groups()
    assert int(count) == log.flushes > 3
    assert "jit.off()" in found["jit_loses"]
    loads = {frame for frame in capture.stacks().frames() if frame.startswith("[load ")}
    assert loads and all(re.fullmatch(r"\[load /\S+]", frame) for frame in loads)
    rows = capture.json("report", "--aborts")
    assert len(rows) > 20 and false_reasons(rows, log) == []
    assert set(stitches(rows).values()) <= set().union(*log.stitches.values())
    assert record_verbosely(ljprof, ["-e", line, *LUACHECK], status=None)[1].flushes == 0


CHURN = """
jit.opt.start(%s)
local loops = {}
for n = 1, 600 do loops[n] = loadstring("local x = 0 for i = 1, 9000 do x = (x * 31 + i) %% " .. n .. " end") end
local function run() for n = 1, #loops do loops[n]() %s end end
jit.off(run)
for _ = 1, 5 do run() end
"""


@pytest.mark.parametrize("host", ["luajit-debian", "luajit-nogc64", "luajit-openresty"])
@pytest.mark.parametrize("options, call, cause", [
    ('"maxtrace=200"', "", r'trace numbers: maxtrace allows 200\. .*"maxtrace=3200"\)'),
    ('"sizemcode=16", "maxmcode=40"', "", r'machine code: maxmcode allows 32 KB\. .*\("maxmcode=512"'),
    ('"maxmcode=1024"', "if n % 200 == 0 then jit.flush() end", r"jit\.flush\(\)\.$"),
], ids=["maxtrace", "maxmcode", "jit.flush"])
def test_the_finding_on_flushes_has_their_number_and_their_cause(ljprof, host, options, call, cause):
    capture, log = record_verbosely(ljprof, [ljprof.script(CHURN % (options, call))], "-F", 5000, host=host)
    text = findings(capture)["flushes"]
    # No sample may follow the last flush.
    assert log.flushes - int(re.search(r"flushed (\d+) times", text)[1]) in (0, 1)
    assert re.search(cause, text)


@pytest.mark.parametrize("compiled, kinds", [(100, {"compiler", "jit_loses"}), (300, {"compiler"})])
def test_the_jit_is_said_to_lose_only_where_its_code_hardly_runs(tmp_path, compiled, kinds):
    crafted = Crafted().sample("f (a.lua:1);[jit compiler]", 600, state="assemble")
    found = findings(crafted.sample("f (a.lua:1)*", compiled, state="trace").save(tmp_path / "capture"))
    assert found.keys() == kinds and "over 7 times as fast" in found.get("jit_loses", "over 7 times as fast")


def test_one_flush_in_each_of_many_vms_is_no_storm(tmp_path):
    crafted = Crafted().sample("f (a.lua:1);[jit compiler]", 600, state="assemble")
    crafted.sample("f (a.lua:1)*", 400, state="trace")
    for address in range(1, 11):
        crafted.add(FLUSH, 0, crafted.vm(address))
    assert findings(crafted.save(tmp_path / "capture")).keys() == {"compiler"}


def test_a_vm_for_each_request_is_not_taken_for_flushes(ljprof):
    compile_c("""
        #include <lauxlib.h>
        #include <lualib.h>
        #include <stdio.h>
        #include <time.h>
        int main(void) {
            int count = 0;
            for (; clock() < CLOCKS_PER_SEC / 2; count++) {
                lua_State *state = luaL_newstate();
                luaL_openlibs(state);
                (void)luaL_dostring(state, "local x = 0 for i = 1, 1e4 do x = (x * 3 + i) % 1000003 end");
                lua_close(state);
            }
            printf("%d", count);
        }
    """, ljprof.folder / "requests", *luajit_flags())
    capture = ljprof.record(["./requests"])
    found = findings(capture)
    seen = int(re.search(r"at least ([\d,]+) short-lived VMs", found["short_vms"])[1].replace(",", ""))
    assert "flushes" not in found and "load the code once" in found["short_vms"]
    assert 100 < seen <= int(capture.process.stdout)


def test_listening_to_events_stays_out_of_the_profile_and_is_told(ljprof):
    capture = ljprof.record(["luajit", *LUACHECK], "--jit-events", status=None)
    assert not [frame for frame in capture.stacks().frames() if "(ljprof:" in frame]
    assert re.search(r"events took \d+% of the run, which is left out", capture.run("report").stderr)
    compiling = capture.stacks("--state", "record,optimize,assemble").total()
    assert compiling > 2 * capture.stacks("--state", "interpreter").total()  # As it is without the option.
