"""Zones, and their times."""

import json

import pytest
from harness import assert_share
from harness.inside import WITH_MODULE, by_zone, luajit_host, run_lua

PRELUDE = 'local ljprof, work = require("ljprof"), require("work")\n'


def record(ljprof, source, *options, **more):
    return ljprof.record_lua(PRELUDE + source, *options, env=WITH_MODULE, **more)


def assert_zones_match_accounts(capture):
    """The program has credited each stretch of work to the zones that it ought to be in, joined by '/'."""
    truth = {tuple(filter(None, path.split("/"))): time for path, time in json.loads(capture.process.stdout).items()}
    seen = by_zone(capture, "--focus", r"work\.burn")
    assert set(seen) == set(truth)
    for path, seconds in truth.items():
        assert_share(seen[path], sum(seen.values()), seconds / sum(truth.values()),
                     draws=capture.info()["independent_samples"])


@pytest.mark.parametrize("luajit", [["luajit"], ["luajit", "-joff"]], ids=["jit", "interpreter"])
def test_zones_nest(ljprof, luajit):
    assert_zones_match_accounts(record(ljprof, """
        ljprof.zone_pop()
        ljprof.zone_push("frame")
        work.burn(0.1, "frame")
        ljprof.zone("physics", work.burn, 0.2, "frame/physics")
        ljprof.zone_pop()
        ljprof.zone("physics", work.burn, 0.1, "physics")
        work.burn(0.1, "")
        work.report()
    """, luajit=luajit))


@pytest.mark.parametrize("host", ["luajit-debian", "luajit-nogc64", "luajit-openresty", "luajit-noffi"])
def test_zones_follow_their_coroutine_and_continue_from_its_resumer(ljprof, host):
    assert_zones_match_accounts(record(ljprof, """
        local function task(name)
          return coroutine.wrap(function(around)
            ljprof.zone(name, function()
              while true do
                work.burn(0.01, around .. "/" .. name)
                around = coroutine.yield()
              end
            end)
          end)
        end
        local one, two = task("one"), task("two")
        for _ = 1, 10 do
          one("")
          work.burn(0.01, "")
          ljprof.zone("tick", two, "tick")
          ljprof.zone("tick", one, "tick")
        end
        work.report()
    """, luajit=luajit_host(host)))


def test_a_zone_ends_with_its_coroutine_even_when_the_next_has_the_same_address(ljprof):
    assert_zones_match_accounts(record(ljprof, """
        local function leak() ljprof.zone_push("leaked") coroutine.yield() end
        local function go_on() work.burn(0.001, "") ljprof.zone("own", work.burn, 0.001, "own") end
        local function address_of_run(body)
          collectgarbage()
          local thread = coroutine.create(body)
          assert(coroutine.resume(thread))
          return tonumber(("%p"):format(thread))
        end
        jit.off()
        local reused = 0
        for _ = 1, 150 do
          local dead = address_of_run(leak)
          reused = reused + (address_of_run(go_on) == dead and 1 or 0)
        end
        assert(reused > 10)
        work.report()
    """))


def test_zone_passes_results_and_errors_on_and_pops_what_was_left_open(ljprof):
    assert_zones_match_accounts(record(ljprof, """
        assert(select("#", ljprof.zone("z", function(...) return ... end, 1, nil, nil)) == 3)
        local problem = {}
        ljprof.zone_push("outer")
        local ok, got = pcall(ljprof.zone, "failing", function()
          ljprof.zone_push("left open")
          work.burn(0.1, "outer/failing/left open")
          error(problem)
        end)
        assert(not ok and got == problem)
        assert(select(2, pcall(ljprof.zone, "z", error, "plain", 0)) == "plain")
        assert(select(2, pcall(ljprof.zone_push, 7)):find("must be a string"))
        work.burn(0.1, "outer")
        work.report()
    """))


def test_zones_past_the_limits_are_cut_and_still_balance(ljprof):
    assert_zones_match_accounts(record(ljprof, """
        ljprof.zone_push(("n"):rep(1000))
        for _ = 1, 100 do ljprof.zone_push("d") end
        work.burn(0.1, ("n"):rep(200) .. ("/d"):rep(31))
        for _ = 1, 99 do ljprof.zone_pop() end
        collectgarbage()
        work.burn(0.1, ("n"):rep(200) .. "/d")
        work.report()
    """))


@pytest.mark.parametrize("host", ["luajit-debian", "luajit-nogc64", "luajit-openresty"])
def test_zones_in_a_hot_loop_neither_abort_nor_stitch_its_trace(ljprof, host):
    capture = record(ljprof, """
        local events = {}
        local function heavy(x) return math.sqrt(math.sqrt(math.sqrt(math.sqrt(math.sqrt(x + 7) + 7) + 7) + 7) + 7) end
        jit.attach(function(what, trace)
          events[#events + 1] = what == "stop" and require("jit.util").traceinfo(trace).linktype or what
        end, "trace")
        local x = 1
        for _ = 1, 3e6 do
          ljprof.zone_push("pushed")
          x = ljprof.zone("called", heavy, x)
          ljprof.zone_pop()
        end
        print(table.concat(events, " "))
    """, "-F", 4000, luajit=luajit_host(host))
    events = capture.process.stdout.split()
    assert "loop" in events and not {"abort", "stitch"} & set(events)
    zones = by_zone(capture)
    assert zones["pushed", "called"] > 0 and zones.keys() <= {(), ("pushed",), ("pushed", "called")}


def test_zones_of_dead_coroutines_and_made_up_names_take_no_lasting_memory(ljprof):
    run_lua(ljprof, PRELUDE + """
        local function kilobytes_after(count)
          for i = 1, count do
            coroutine.wrap(function()
              ljprof.zone_push("request " .. i)
              if i % 2 == 0 then coroutine.yield() end
            end)()
          end
          return tonumber(io.open("/proc/self/status"):read("*a"):match("RssAnon:%s*(%d+)"))
        end
        local early = kilobytes_after(20000)
        local growth = kilobytes_after(300000) - early
        assert(growth < 4000, growth)
    """)


@pytest.mark.parametrize("host", ["luajit-debian", "luajit-nogc64"])
def test_a_program_that_uses_jit_zone_gets_its_zones_unchanged(ljprof, host):
    assert_zones_match_accounts(ljprof.record_lua("""
        local zone, work = require("jit.zone"), require("work")
        work.burn(0.1, "")
        zone("AI")
        work.burn(0.1, "AI")
        for i = 1, 100 do package.loaded["module" .. i] = {} end
        zone("A*")
        work.burn(0.2, "AI/A*")
        work.report()
    """, luajit=luajit_host(host), env=WITH_MODULE))


def test_a_thread_that_waits_has_its_zones_in_wall_mode(ljprof):
    capture = record(ljprof, """
        local ffi = require("ffi")
        ffi.cdef("int usleep(unsigned); void ljprof_zone_push(const char *);")
        local function nap() ffi.C.usleep(300000) end
        require("jit.zone")("VM")
        work.burn(0.05)
        ffi.C.ljprof_zone_push("thread")
        ljprof.zone("main", coroutine.wrap(ljprof.zone), "coroutine", nap)
    """, "--mode", "wall")
    zones = by_zone(capture, "--focus", "usleep|nanosleep")
    assert zones.keys() == {("VM", "thread", "main", "coroutine")} and sum(zones.values()) > 200


FRAMES = """
    local function usual() work.burn(0.001) end
    local function hitch() work.burn(0.12) end
    local function frame(number)
      ljprof.zone("update", usual)
      if number % 50 == 0 then coroutine.wrap(ljprof.zone)("load", hitch) end
    end
    for number = 1, 100 do ljprof.zone("frame", frame, number) end
"""


def test_timed_zones_have_counts_and_percentiles(ljprof):
    rows = record(ljprof, FRAMES, "--zone-times").json("report", "--zones")
    assert {(row["parent"], row["name"]): row["count"] for row in rows} == {
        (None, "frame"): 100, ("frame", "update"): 100, ("frame", "load"): 2}
    assert 1 <= rows[0]["median_ms"] < 120 <= rows[0]["p99_ms"] <= rows[0]["max_ms"]


def test_slower_than_keeps_only_the_samples_of_slow_instances(ljprof):
    capture = record(ljprof, FRAMES, "--zone-times")
    everything, slow = capture.stacks(), capture.stacks("--slower-than", 110)
    assert slow.under("hitch") == everything.under("hitch") > 100
    assert slow.under("usual") < 0.2 * everything.under("usual")
