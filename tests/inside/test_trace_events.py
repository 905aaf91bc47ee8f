"""--jit-events, --perf-map and --jitdump."""

import re
from pathlib import Path

import pytest
from harness import run
from harness.build import compile_c, luajit_flags
from harness.inside import FIXTURES, luajit_host

ABORTING_LOOPS = """
    local seen, handler = 0, nil
    local attach = jit.attach
    local function count(what) if what == "abort" then seen = seen + 1 end end
    attach(count, "trace")
    local loops = {}
    for i = 1, 200 do loops[i] = "for i = 1, 5e4 do local f = function() return i end end" end
    assert(loadstring(table.concat(loops, "\\n"), "@loops.lua"))()
    local all = seen
    attach(count)
    assert(loadstring(loops[1], "@unheard.lua"))()
    assert(seen == all and tostring(jit.attach):find("builtin") and not pcall(attach, 1, "trace"))
    assert(loadstring(loops[1], "@last.lua"))()
    print(all)
"""


@pytest.mark.parametrize("host", ["luajit-debian", "luajit-nogc64", "luajit-openresty"])
def test_every_abort_is_recorded_beside_the_hosts_own_handler(ljprof, host):
    capture = ljprof.record_lua(ABORTING_LOOPS, "--jit-events", luajit=luajit_host(host))
    rows = capture.json("report", "--aborts")
    loops = [row for row in rows if row["file"] == "loops.lua" and "FNEW" in row["reason"]]
    assert sorted(row["line"] for row in loops) == list(range(1, 201))
    assert sum(row["aborts"] for row in rows if row["file"] == "loops.lua") == int(capture.process.stdout)
    assert {"unheard.lua", "last.lua"} <= {row["file"] for row in rows}


@pytest.mark.parametrize("module", ["-jv", "-jdump=tb,/dev/stderr"])
def test_jit_dump_prints_the_same_events_with_and_without(ljprof, module):
    # Hot counters are shared by address, with jit.dump's own code too. Setting the threshold starts them afresh.
    command = ["luajit", module, ljprof.script("""
        local x = 0
        jit.opt.start("hotloop=56")
        for i = 1, 1000 do x = x + (i % 3 == 0 and 1 or 2) end
        jit.opt.start("hotloop=56")
        for i = 1, 60 do local _ = function() return i end end
        jit.flush()
    """)]
    alone = run(command, cwd=ljprof.folder).stderr
    assert "NYI" in alone and "flush" in alone
    assert ljprof.record(command, "--jit-events", "--quiet").process.stderr == alone


def record_bare_calls(ljprof, source, *options, **settings):
    compile_c(FIXTURES / "bare_calls.c", ljprof.folder / "bare_calls.so", *luajit_flags(link=False))
    return ljprof.record_lua('local bare = require("bare_calls") ' + source, *options, **settings)


# Older LuaJITs crash or hang if they have a trace handler to tell of one of these aborts.
@pytest.mark.parametrize("host", ["luajit-debian", "luajit-nogc64", "luajit2-debian", "luajit-openresty"])
@pytest.mark.parametrize("calls, failures", [
    ("bare(function() return math.abs(-1) end, 1000)", 0),
    ("bare(function() return pcall(math.abs, -1) end, 1000)", 0),
    ("bare(function() assert(false) end, 1000)", 1000),
    ("jit.attach(function() tostring(1) end, 'record') or bare(function() assert(false) end, 1000)", 1000),
    ("jit.attach(print, 'trace') or jit.attach(print) or bare(function() assert(false) end, 1000)", 1000),
], ids=["tail-call", "protected-tail-call", "error", "record-handler", "detached-handler"])
def test_an_abort_with_no_lua_frame_harms_nothing_and_later_ones_are_heard(ljprof, host, calls, failures):
    capture = record_bare_calls(ljprof, f"""print({calls})
        local ffi = require("ffi")
        bare(function() for _ = 1, 1e4 do ffi.new("int[3]", {{1}}) end end, 1)
    """, "--jit-events", luajit=luajit_host(host), timeout=60)
    assert int(capture.process.stdout) == failures
    [loop] = [row for row in capture.json("report", "--aborts") if row["line"] == 3 and row["kind"] == "loop"]
    assert loop["reason"] == "bad argument type" and loop["aborts"] > 1


def test_a_trace_that_ends_with_no_lua_frame_is_named_for_perf(ljprof):
    capture = record_bare_calls(ljprof, """jit.off(true)
        bare(function() return os.time() end, 1000)
        print(require("jit.util").traceinfo(1).linktype)
        for _ = 1, 5e7 do end
    """, "--jitdump", env={"JITDUMPDIR": ljprof.folder})
    assert capture.process.stdout == "return\n"
    [dump] = ljprof.folder.glob("jit-*.dump")
    assert re.findall(rb"\[trace #\d+\] [^\0]*", dump.read_bytes()) == [b"[trace #1] app.lua:2"]


# Prints its pid, and then where LuaJIT says that each trace lies.
ACROSS_A_FLUSH = """
    local util = require("jit.util")
    print(io.open("/proc/self/stat"):read("*n"))
    jit.attach(function(what, trace)
      if what ~= "stop" then return end
      local code, address = util.tracemc(trace)
      print(("%x %x [trace #%d]"):format(address, #code, trace))
    end, "trace")
    local function early(x) for i = 1, 3e7 do x = (x + i) % 65521 end end
    local function late(x) for i = 1, 3e7 do x = (x + i) % 65519 end end
    early(0)
    jit.flush()
    late(0)
"""


def perf(ljprof, *arguments, **options):
    return run(["perf", "--buildid-dir", ljprof.folder / "cache", *arguments], cwd=ljprof.folder, **options).stdout


def record_under_perf(ljprof, option, **options):
    printed = perf(ljprof, "record", "-e", "cpu-clock:u", "-F", 2000, "-k", "mono", "--no-buildid", "-o", "perf.data",
                   "--",
                   ljprof.program, "record", "-F", 1, option, "--", "luajit", ljprof.script(ACROSS_A_FLUSH), **options)
    pid, *traces = printed.splitlines()
    return pid, traces


def assert_perf_names_both_traces(ljprof, data):
    report = perf(ljprof, "report", "-i", data, "--stdio", "--comm", "luajit", "--sort", "symbol", "-n")
    samples = {name: int(count) for count, name in re.findall(r"% +(\d+) +\[\.\] (\[trace #\d+\] \S+|\S+)", report)}
    early, late = samples["[trace #1] app.lua:8"], samples["[trace #1] app.lua:9"]
    assert early + late > 0.8 * sum(samples.values()) and min(early, late) > 0.2 * (early + late)


def test_perf_report_names_every_trace_from_the_map(ljprof):
    pid, traces = record_under_perf(ljprof, "--perf-map")
    path = Path(f"/tmp/perf-{pid}.map")
    try:
        assert [line.rsplit(" ", 1)[0] for line in path.read_text().splitlines()] == traces
        assert path.stat().st_mode & 0o077 == 0
        assert_perf_names_both_traces(ljprof, "perf.data")
    finally:
        path.unlink()


def test_perf_inject_names_every_trace_from_the_dump(ljprof):
    pid, traces = record_under_perf(ljprof, "--jitdump", env={"JITDUMPDIR": ljprof.folder})
    perf(ljprof, "inject", "--jit", "-i", "perf.data", "-o", "injected.data")
    assert len(list(ljprof.folder.glob(f"jitted-{pid}-*.so"))) == len(traces)
    assert_perf_names_both_traces(ljprof, "injected.data")


def test_a_forked_child_names_the_traces_that_it_inherited(ljprof):
    capture = ljprof.record_lua("""
        local ffi = require("ffi")
        ffi.cdef("int fork(void); int wait(void *);")
        for _ = 1, 1000 do end
        local child = ffi.C.fork()
        if child == 0 then for _ = 1, 1000 do end else ffi.C.wait(nil) print(child) end
    """, "--jitdump", "-F", 1, env={"JITDUMPDIR": ljprof.folder})
    dump = (ljprof.folder / f"jit-{int(capture.process.stdout)}.dump").read_bytes()
    assert re.findall(rb"\[trace #\d+\] [^\0]*", dump) == [b"[trace #1] app.lua:3", b"[trace #2] app.lua:5"]


def test_a_link_in_the_place_of_the_dump_is_not_followed_and_the_capture_says_so(ljprof):
    (ljprof.folder / "precious").write_text("kept")
    script = 'ln -s precious jit-$$.dump && exec luajit -e "for _ = 1, 1e8 do end"'
    capture = ljprof.record(["sh", "-c", script], "--jitdump", env={"JITDUMPDIR": ljprof.folder})
    assert (ljprof.folder / "precious").read_text() == "kept"
    assert re.search(r"jit-\d+\.dump cannot be written", capture.run("report").stderr)
