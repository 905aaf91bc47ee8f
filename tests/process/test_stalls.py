"""`report --stalls`, and the finding that leads to it."""

import shutil
from collections import defaultdict
from pathlib import Path

import pytest

from harness import find_host
from harness.crafted import COROUTINE, DERIVED, OFF_CPU, Crafted
from harness.timelines import Timeline, editor, game, lua


def stalls(capture, *options):
    return capture.json("report", "--stalls", *options)


def standing_out(capture, *options):
    """Each one's milliseconds and cause."""
    return [(round(row["seconds"] * 1e3), row["group"]["cause"]) for row in stalls(capture, *options)
            if row["stands_out"]]


def findings(capture, *options):
    return [row for row in capture.json("report", "--findings", *options) if row["kind"] == "stalls"]


def words(text):
    return " ".join(text.split())


def loop(middle, mode="cpu", wait_stack=None, times=(30,), **options):
    """60 short turns, and `middle` in those that `times` names."""
    timeline = Timeline(mode, **options)
    for turn in range(60):
        timeline.work(lua("step"), 2)
        if turn in times:
            middle(timeline)
        timeline.wait(20, wait_stack)
    return timeline


AUTOSAVE, SEARCH = "in autosave (app.lua:8) > spin", "in search (app.lua:6) > spin"


@pytest.mark.parametrize("counts_waits", [True, False])
def test_stalls_are_listed_longest_first_with_their_time_and_stack(tmp_path, counts_waits):
    capture = editor(counts_waits=counts_waits).save(tmp_path / "editor")
    assert standing_out(capture) == [(102, SEARCH), (64, AUTOSAVE), (52, AUTOSAVE), (40, AUTOSAVE)]
    rows = stalls(capture)
    assert (rows[3]["start"], rows[3]["pid"], rows[3]["tid"]) == (0.48, 10, 10)
    assert rows[3]["stack"] == lua("autosave", "spin").split(";")
    assert len(rows) == 20 and rows[4]["seconds"] == 0.002
    assert ("does not say when a thread waited" in words(capture.text("report", "--stalls"))) != counts_waits


def test_stalls_are_grouped_by_cause_and_set_against_the_usual(tmp_path):
    capture = editor().save(tmp_path / "editor")
    assert words(capture.text("report", "--stalls")).startswith(
        f"3 times, 40 to 64 ms, {AUTOSAVE} 156 ms in all. The usual stretch of work takes 2 ms (the median of 200). "
        f"Once, 102 ms, {SEARCH}")
    assert f"main stalled 3 times, for 40 to 64 ms, {AUTOSAVE}. Between two waits it usually works for 2 ms. " \
           "See 'ljprof report --stalls" in words(capture.text("report"))


def test_filters_choose_among_stalls_and_do_not_cut_them(tmp_path):
    capture = editor().save(tmp_path / "editor")
    assert standing_out(capture, "--focus", "search") == [(102, SEARCH)]
    assert [length for length, _ in standing_out(capture, "--ignore", "search")] == [64, 52, 40]
    assert standing_out(capture, "--from", "0.5", "--to", "0.6") == [(40, AUTOSAVE)]
    assert findings(capture, "--to", "0.4") == []


def test_the_same_cause_in_two_processes_is_one_group(tmp_path):
    first = editor()
    editor(crafted=first.crafted, pid=11, tid=11)
    capture = first.save(tmp_path / "two")
    assert {row["group"]["count"] for row in stalls(capture) if row["stands_out"]} == {2, 6}
    assert {row["pid"] for row in stalls(capture, "--pid", "11")} == {11}


def test_chance_among_callees_does_not_split_a_cause(tmp_path):
    splits = iter([(30, 10), (21, 19), (18, 22), (20, 20), (9, 31)])

    def save(timeline):
        encoding, writing = next(splits)
        timeline.work(lua("save", "encode"), encoding).work(lua("save", "write"), writing)

    assert standing_out(loop(save, times=range(5, 55, 10)).save(tmp_path / "x")) == [(42, "in save (app.lua:4)")] * 5


def test_the_collector_is_one_cause_whoever_set_it_off(tmp_path):
    timeline = Timeline()
    for turn in range(200):
        timeline.work(lua("step"), 1).work(lua("draw"), 1)
        if turn in (50, 100):
            timeline.work(lua("step" if turn == 50 else "draw") + ";[gc]", 60, state="gc")
        timeline.wait(10)
    assert standing_out(timeline.save(tmp_path / "gc")) == [(62, "in the garbage collector")] * 2


def test_preemption_is_part_of_a_stall_but_is_not_blamed_on_the_code(tmp_path):
    held_up = loop(lambda timeline: timeline.work(lua("save"), 30).preempted(50).work(lua("save"), 30))
    assert standing_out(held_up.save(tmp_path / "held_up")) == [(112, "in save (app.lua:4)")]
    slowed = loop(lambda timeline: timeline.work(lua("save"), 30).preempted(186).work(lua("save"), 30))
    assert "For 75% of that time it was waiting for a processor." in findings(slowed.save(tmp_path / "x"))[0]["text"]
    starved = loop(lambda timeline: timeline.preempted(80).work(lua("step"), 1), times=(10, 20, 30))
    capture = starved.save(tmp_path / "starved")
    assert standing_out(capture) == [(83, "waiting for a processor")] * 3 and findings(capture) == []


def test_stalls_stand_out_where_the_usual_stretch_is_too_short_to_be_sampled(tmp_path):
    timeline = Timeline()
    for turn in range(500):
        timeline.work(lua("save"), 40 if turn % 100 == 50 else 0).wait(5)
    [finding] = findings(timeline.save(tmp_path / "idle"))
    assert "5 times, for 40 ms" in finding["text"] and "1 ms or less" in finding["text"]


def batch_that_reads_first():
    timeline = Timeline()
    for _ in range(30):
        timeline.work(lua("read"), 1).wait(1)
    return timeline.work(lua("solve"), 900).wait(1).work(lua("write"), 1)


def steady_loop():
    timeline = Timeline()
    for turn in range(40):
        timeline.work(lua("step"), 25 + turn % 10).wait(20)
    return timeline


@pytest.mark.parametrize("make", [
    lambda: Timeline().work(lua("solve"), 500).preempted(40).work(lua("solve"), 500), batch_that_reads_first,
    steady_loop])
def test_a_batch_job_and_a_steady_loop_have_no_finding(tmp_path, make):
    capture = make().save(tmp_path / "x")
    assert findings(capture) == [] and stalls(capture) and standing_out(capture) == []
    assert capture.text("report", "--stalls").startswith("No stretch of work stands out")


def test_a_loop_that_is_stalled_most_of_the_time_is_no_batch_job(tmp_path):
    timeline = Timeline()
    for turn in range(100):
        timeline.work(lua("update", "step"), 1).work(lua("update", "save"), 400 if turn % 20 == 10 else 0).wait(1)
    assert standing_out(timeline.save(tmp_path / "x")) == [(401, "in save (app.lua:4)")] * 5


def test_start_up_is_listed_but_is_no_finding(tmp_path):
    capture = loop(lambda timeline: timeline.work(lua("load"), 200), times=(3,)).save(tmp_path / "x")
    assert standing_out(capture) == [(202, "in load (app.lua:5)")] and findings(capture) == []


@pytest.mark.parametrize("idle, blocked", [
    (lua("sleep") + ";poll", lua("save", "sleep") + ";poll"),
    (lua("next_event", "select") + ";poll", lua("save") + ";read"),
    ("main;epoll_wait", "main;" + lua("save") + ";epoll_wait"),
    ("main;epoll_wait", "main;write_file;fsync"),
])
def test_in_wall_mode_a_blocking_call_is_part_of_the_stall(tmp_path, idle, blocked):
    timeline = loop(lambda timeline: timeline.wait(300, blocked).work(lua("save"), 3), "wall", idle, times=(20, 40))
    rows = [row for row in stalls(timeline.save(tmp_path / "wall")) if row["stands_out"]]
    assert [(row["seconds"], row["blocked_seconds"], row["stack"]) for row in rows] == \
        [(0.305, 0.3, blocked.split(";"))] * 2


def test_in_wall_mode_a_loop_may_wait_in_two_calls(tmp_path):
    timeline = Timeline("wall")
    for turn in range(100):
        timeline.work(lua("draw"), 2).wait(90 if turn == 50 else 12, lua() + ";present").wait(2, lua() + ";sleep")
    assert max(row["seconds"] for row in stalls(timeline.save(tmp_path / "wall"))) == 0.002


def test_in_wall_mode_late_samples_and_queued_time_do_not_cut_a_stall(tmp_path):
    def save(timeline):
        timeline.work(lua("save"), 40)
        timeline.crafted.sample("main;poll", weight=3, seconds=timeline.now / 1e3, flags=OFF_CPU | DERIVED)
        timeline.work(lua("save"), 40)

    timeline = loop(save, "wall", "main;poll")
    timeline.crafted.samples.sort(key=lambda row: not row[7] & OFF_CPU)
    assert standing_out(timeline.save(tmp_path / "wall")) == [(82, "in save (app.lua:4)")]


def test_slowest_instances_of_a_zone_have_the_samples_of_the_zones_inside(tmp_path):
    capture = game().save(tmp_path / "game")
    cause = "in autosave (app.lua:8)"
    assert standing_out(capture, "--zone", "frame") == [(length, cause) for length in range(54, 39, -1)]
    assert [row["samples"] for row in stalls(capture, "--zone", "frame", "--slower-than", "52")] == [54, 53, 52]
    [finding] = findings(capture)
    assert finding["text"] == f"Zone frame was slow 15 times in 900, taking 40.0 to 54.0 ms, {cause}. " \
                              "It usually takes 4.00 ms."
    assert finding["command"] == "ljprof report --stalls --zone frame"


def test_a_zones_name_is_quoted_in_the_findings_command(tmp_path):
    crafted = Crafted()
    zone = crafted.zone("it's $(slow)")
    for number in range(1, 20):
        crafted.instance(zone, number, 90 if number == 9 else 1, seconds=number)
    crafted.sample(lua("save"), weight=80, seconds=9.085, zone=zone, instance=9)
    assert findings(crafted.save(tmp_path / "x", 20))[0]["command"].endswith("""--zone 'it'\\''s $(slow)'""")


def test_what_has_no_stalls_says_what_to_record(tmp_path):
    crafted = Crafted()
    untimed = crafted.sample(lua("step"), zone=crafted.zone("frame")).save(tmp_path / "untimed")
    assert "--zone-times" in untimed.run("report", "--stalls", "--zone", "frame", status=1).stderr
    alloc = Crafted("alloc").sample(lua("step")).save(tmp_path / "alloc")
    assert "--mode cpu or wall" in alloc.run("report", "--stalls", status=1).stderr


@pytest.mark.parametrize("options", [[], ["--timer", "posix"], ["--mode", "wall"]])
def test_a_real_loops_stalls_are_as_long_as_it_measured_them(ljprof, options):
    shutil.copy(Path(__file__).with_name("stutter.lua"), ljprof.folder)
    capture = ljprof.record(["luajit", "stutter.lua", "100"], *options)
    measured = defaultdict(list)
    for name, seconds in map(str.split, capture.process.stdout.splitlines()):
        measured[name].append(float(seconds))
    rows = stalls(capture)
    for name in ["autosave", "load_level"] if "wall" in options else ["autosave"]:
        found = [row for row in rows if row["stands_out"] and any(frame.startswith(name) for frame in row["stack"])]
        assert len(found) == len(measured[name])
        # The ends are known to a sample or two, but a busy machine can stretch that time by any amount.
        for row in found:
            work = row["cpu_seconds"] + row["blocked_seconds"]
            assert work == pytest.approx(0.062 if name == "autosave" else 0.192, rel=0.3)
            assert row["seconds"] >= work - 0.01
        assert sum(row["seconds"] for row in found) == pytest.approx(sum(measured[name]), rel=0.3)
    assert any("autosave (stutter.lua:" in finding["text"] for finding in findings(capture))


def test_a_real_batch_job_is_one_stretch(ljprof):
    capture = ljprof.record_lua("repeat for _ = 1, 1e6 do end until os.clock() > 0.4")
    assert stalls(capture)[0]["cpu_seconds"] > 0.3 and findings(capture) == []


def test_a_slow_request_has_its_coroutines_wait_as_its_cause(tmp_path):
    crafted = Crafted("wall")
    zone, waiting = crafted.zone("request"), crafted.thread(tid=0, name="coroutines")
    for number in range(1, 30):
        crafted.instance(zone, number, 300 if number == 9 else 10, seconds=number)
        crafted.sample("[coroutine];" + lua("load" if number == 9 else "read"), weight=300 if number == 9 else 10,
                       seconds=number + 0.4, zone=zone, instance=number, thread=waiting, flags=OFF_CPU | COROUTINE)
    capture = crafted.save(tmp_path / "x", 30)
    assert standing_out(capture, "--zone", "request") == [(300, "in load (app.lua:5)")] and stalls(capture) == []


SLOW_FUNCTION = """
    local function autosave()
      local finish = os.clock() + 0.06
      repeat for _ = 1, 1e5 do end until os.clock() > finish
    end
    local turns = 0
    local function turn()
      turns = turns + 1
      if turns % 40 == 0 then autosave() end
      local finish = os.clock() + 0.001
      repeat until os.clock() > finish
      return turns == 150
    end
"""


def assert_finds_autosave(capture):
    [finding] = [row for row in findings(capture) if "autosave (" in row["text"]]
    assert "stalled 3 times" in finding["text"]


@pytest.mark.parametrize("options", [[], ["--mode", "wall"], ["--sampler", "outside"]])
def test_a_stutter_in_neovim_is_traced_to_its_function(ljprof, options):
    script = ljprof.script(SLOW_FUNCTION + """
    local function again() vim.defer_fn(function() if turn() then vim.cmd("quit") else again() end end, 5) end
    again()""")
    host, env = find_host("nvim-conda")
    assert_finds_autosave(ljprof.record([host, "--clean", "--headless", f"+luafile {script}"], *options, env=env))


@pytest.mark.parametrize("options", [[], ["--mode", "wall"]])
def test_a_long_frame_in_love_is_traced_to_its_function(ljprof, options):
    ljprof.script(SLOW_FUNCTION + "function love.update() if turn() then love.event.quit() end end", "game/main.lua")
    shutil.copy(Path(__file__).parents[1] / "hosts" / "love" / "conf.lua", ljprof.folder / "game")
    host, env = find_host("love")
    assert_finds_autosave(ljprof.record([host, "game"], *options, env=env | {"HOME": ljprof.folder}))
