"""`report --traces` against what LuaJIT itself says of its traces, in the same run."""

import pytest
from harness import find_host

PROGRAM = """
    local util = require("jit.util")
    local log, started = io.open("traces.txt", "w"), {}
    local function note(what, number, func, pc, parent, exit)
      if what == "start" then
        started[number] = { util.funcinfo(func, pc).currentline, parent or 0, exit or -1 }
      elseif what == "stop" then
        local info, code, address, loop = util.traceinfo(number), util.tracemc(number)
        log:write(table.concat({ number, #code, loop, info.linktype, info.link, unpack(started[number]) }, " "), "\\n")
      elseif what == "flush" then
        log:write("flush\\n")
      end
    end
    jit.off(note)
    jit.attach(note, "trace")

    local function classify(i)
      if i % 3 == 0 then return i * 2 elseif i % 5 == 0 then return i + 1.5 end
      return i % 11
    end
    local function branchy()
      local sum = 0
      for i = 1, 1e6 do sum = sum + classify(i) end
    end
    local function stitched()
      local sum = 0
      for i = 1, 3e4 do
        sum = sum + os.time() % 2
        for j = 1, 3 do sum = sum + math.sin(i + j) end
      end
    end
    local function repeat_for(seconds, ...)
      local deadline = os.clock() + seconds
      repeat for i = 1, select("#", ...) do select(i, ...)() end until os.clock() > deadline
    end
    jit.off(repeat_for)
    repeat_for(0.4, branchy, stitched)
    jit.flush()
    repeat_for(0.4, stitched, branchy)
    log:close()
    os.exit(0)
"""


def logged_traces(path):
    """Each trace as report would give it, with the number of flushes before it."""
    for flushes, part in enumerate(path.read_text().split("flush\n")):
        roots = {}
        for line in part.splitlines():
            *numbers, link_type, link, start_line, parent, exit = line.split()
            number, size, loop = map(int, numbers)
            roots[number] = roots.get(int(parent), number)
            yield flushes, {
                "trace": number, "parent": int(parent) or None, "exit": int(exit) if int(exit) >= 0 else None,
                "root": roots[number], "line": int(start_line), "code_size": size, "has_loop": loop > 0,
                "link_type": link_type,
                # A trace that ends in a stitch gets its link only once the next one is compiled.
                **({} if link_type == "stitch" else {"link": int(link) or None}),
            }


@pytest.mark.parametrize("host", ["luajit-debian", "luajit-openresty", "tarantool"])
def test_every_sampled_trace_is_as_luajit_describes_it(ljprof, host):
    executable, env = find_host(host)
    capture = ljprof.record_lua(PROGRAM, "-F", "5000", luajit=[executable], env=env)
    truths = list(logged_traces(ljprof.folder / "traces.txt"))
    rows = [row for row in capture.json("report", "--traces") if row["file"].endswith("app.lua")]
    flushes_by_family = {}
    for row in rows:
        matches = {flushes for flushes, truth in truths if truth.items() <= row.items()}
        assert matches, f"{row} is none of {truths}"
        flushes_by_family[row["family"]] = flushes_by_family.get(row["family"], matches) & matches
    assert all(flushes_by_family.values()), "a family mixes traces from before and after the flush"
    assert {row["kind"] for row in rows} >= {"loop", "side", "stitch"}

    branchy = [row for row in rows if row["kind"] == "loop" and row["function"].startswith("branchy")]
    assert len({row["generation"] for row in branchy}) == 2 and capture.info()["flushes"] >= 1
    covered = {part["function"].split()[0] for row in rows if row["family"] == branchy[0]["family"]
               for part in row["functions"]}
    assert covered >= {"branchy", "classify"}
