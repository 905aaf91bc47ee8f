"""The views and filters of `report`, on captures whose right answers are known exactly."""

import subprocess

import pytest
from harness import LJPROF, run, started
from harness.crafted import COUNTERS, DERIVED, HEADER, LIVE, NOTICE, OFF_CPU, TRACE_EXIT, Crafted

MAIN, DRAW, WALK = "<main> (app.lua:0)", "M.draw (lib/ui/draw.lua:4)", "walk (lib/data/tree.lua:9)"


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    crafted = Crafted()
    worker = crafted.thread(pid=20, tid=21, name="worker")
    crafted.sample(f"main;{MAIN}@2;{DRAW}@5*", 40, state="trace", zone=crafted.zone("frame", "draw"),
                   trace=crafted.trace(7, f"{DRAW}@5"))
    crafted.sample(f"main;{MAIN}@2;{DRAW}@6;string.gsub;luajit+0x10", 20, state="builtin", zone=crafted.zone("frame"))
    crafted.sample(f"main;{MAIN}@3;{WALK}@10;{WALK}@10;{WALK}@11", 25, seconds=0.5)
    crafted.sample(f"main;{MAIN}@3;{WALK}@11;[gc]", 10, seconds=0.5, state="gc", phase=5)
    crafted.sample("start;poll", 5, seconds=0.9, state="host", thread=worker)
    return crafted.save(tmp_path_factory.mktemp("report") / "app.data")


def table(rows, *keys):
    return [tuple(row[key] for key in keys) for row in rows]


def test_recursion_counts_once_and_nameless_internals_count_as_their_caller(app):
    assert table(app.json("report"), "name", "self", "total")[:5] == [
        (DRAW, 40, 60), (WALK, 25, 35), ("string.gsub", 20, 20), ("[gc]", 10, 10), ("poll", 5, 5)]
    assert app.stacks().at("luajit+0x10") == 20
    assert ("luajit+0x10", 20) in table(app.json("report", "--internals"), "name", "self")


def test_luajit_s_named_internals_are_folded_but_not_the_host_that_shares_their_module(tmp_path):
    crafted = Crafted().sample(f"{WALK};string.gsub;match;lj_str_new").sample(f"{WALK};lj_tab_get;hashkey", 2)
    crafted.sample(f"{WALK};cdata.__call;lj_ccall_func;lj_vm_ffi_call;box_select", 4).sample(f"{WALK};box_insert", 8)
    rows = crafted.save(tmp_path / "static").json("report")
    assert table(rows, "name", "self")[:4] == [("box_insert", 8), ("box_select", 4), (WALK, 2), ("string.gsub", 1)]


def test_the_summary_says_where_the_time_went(app):
    lines = app.text("report").splitlines()
    assert lines[1] == "100 ms of CPU time: 100 samples over 1.00 s"
    assert lines[2] == "40% compiled, 25% interpreted, 20% builtin, 10% GC, 5% outside Lua"
    assert lines[5].split(None, 5) == ["40.0%", "40", "ms", "60.0%", "compiled", DRAW]
    assert lines[7].endswith("string.gsub, under M.draw")


def test_the_summary_of_a_range_gives_the_length_of_that_range(app):
    assert "35 samples over 200 ms\n" in app.text("report", "--from", "0.4", "--to", "0.6")


def test_every_function_has_its_states(app):
    walk = next(row for row in app.json("report", "--functions") if row["name"] == WALK)
    assert (walk["self_states"], walk["total_states"]) == ({"interpreter": 25}, {"interpreter": 25, "gc": 10})
    collector = next(row for row in app.json("report", "--states") if row["state"] == "gc")
    assert table(collector["phases"], "phase", "samples") == [("sweep", 10)]
    assert table(collector["functions"], "name", "samples") == [(WALK, 10)]


def test_lines_are_those_of_the_innermost_lua_frame(app):
    assert table(app.json("report", "--lines"), "file", "line", "samples") == [
        ("lib/ui/draw.lua", 5, 40), ("lib/data/tree.lua", 11, 35), ("lib/ui/draw.lua", 6, 20)]


def test_the_tree_puts_the_heaviest_branch_first_and_leaves_small_ones_out(app):
    assert table(app.json("report", "--tree", "--min-percent", "25"), "depth", "name", "total", "self") == [
        (0, "main", 95, 0), (1, MAIN, 95, 0), (2, DRAW, 60, 40), (2, WALK, 35, 0), (3, WALK, 25, 0), (4, WALK, 25, 25)]


@pytest.mark.parametrize("name", [WALK, "walk", "tree.lua:9", "WAL"])
def test_callers_are_found_by_name_place_or_part(app, name):
    (walk,) = app.json("report", "--callers", name)
    assert table(walk["callers"], "depth", "name", "total") == [(0, MAIN, 35), (1, "main", 35)]
    assert table(walk["callees"], "name", "total") == [("[gc]", 10)]


def test_files_and_folders_are_charged_with_what_their_code_calls(app):
    assert table(app.json("report", "--by", "file"), "file", "self", "total") == [
        ("lib/ui/draw.lua", 60, 60), ("lib/data/tree.lua", 35, 35), (None, 5, 5), ("app.lua", 0, 95)]
    assert table(app.json("report", "--by", "dir"), "dir", "self", "subtree") == [
        ("lib", 0, 95), ("lib/ui", 60, 60), ("lib/data", 35, 35), (None, 5, 5), (".", 0, 0)]


def test_threads_add_up_in_report_and_info(app):
    assert table(app.json("report", "--threads"), "pid", "tid", "name", "samples") == [
        (10, 10, "main", 95), (20, 21, "worker", 5)]
    assert table(app.info()["processes"], "pid", "samples") == [(10, 95), (20, 5)]


def test_info_says_how_many_threads_it_leaves_out(tmp_path):
    crafted = Crafted()
    for tid in range(11):
        crafted.sample("main", thread=crafted.thread(tid=100 + tid))
    assert crafted.save(tmp_path / "threads").text("info").endswith("... and 3 more\n")


@pytest.mark.parametrize("filters, samples", [
    ("--pid 20", 5), ("--pid 10 --pid 20", 100), ("--thread worker", 5), ("--thread 10", 95),
    ("--state gc,builtin", 30), ("--zone frame", 60), ("--zone draw", 40), ("--focus ^walk", 35),
    ("--ignore gsub|poll", 75), ("--focus draw --ignore gsub", 40), ("--from 0.5", 40), ("--to 0.5", 60),
    ("--from 0.4 --to 0.6 --state gc", 10), ("--lua-only", 100), ("--lua-only --focus poll", 5),
])
def test_a_filter_selects_the_same_samples_in_every_reader(app, filters, samples):
    words = filters.split()
    assert app.stacks(*words).total() == app.json("info", *words)["samples"] == samples
    assert sum(row["self"]["old"] for row in app.json("diff", *words, app.path)) == samples


def test_lua_only_leaves_native_frames_out(app):
    assert app.stacks("--lua-only").frames() == {MAIN, DRAW, WALK, "string.gsub", "[gc]", "[host]"}


def test_splits_become_frames(app):
    stacks = app.stacks("--split", "process,thread,state,zone,trace,line")
    assert stacks.total() == 100
    assert stacks["[process 10 app]", "[thread main]", "[zone frame]", "[zone draw]", "[state trace]", "main",
                  MAIN, "[line app.lua:2]", DRAW, "[line lib/ui/draw.lua:5]", "[trace #7]"] == 40


VIEWS = {
    "--functions": [f"40.0% 60.0% 67% 33% {DRAW}", f"25.0% 35.0% 71% 29% {WALK}", "20.0% 20.0% 100% string.gsub"],
    "--lines": ["40.0% 40 ms compiled lib/ui/draw.lua:5 M.draw",
                "35.0% 35 ms interpreted 71% lib/data/tree.lua:11 walk"],
    "--tree": ["95.0% 95 ms - main", f"95.0% 95 ms - {MAIN}", f"60.0% 60 ms 40.0% {DRAW}",
               "20.0% 20 ms 20.0% string.gsub"],
    "--states": ["40.0% 40 ms trace Compiled Lua code", "25.0% 25 ms interpreter Interpreted Lua code"],
    "--threads": ["95.0% 95 ms 10 10 0 compiled 42% main /bin/app --worker 10",
                  "5.0% 5 ms 20 21 0 outside Lua worker /bin/app --worker 20"],
    "--traces": ["40.0% 40.0% #7 lib/ui/draw.lua:5 loop loop 100 B", "M.draw 100% (line 5)"],
    "--zones": ["60.0% 60 ms 20.0% frame", "40.0% 40 ms 40.0% draw"],
    "--by=dir": ["95.0% 95 ms 95.0% compiled 42% lib", "60.0% 60 ms 60.0% compiled 67% lib/ui"],
    "--callers=draw": [f"60.0% 60 ms {MAIN}", "60.0% 60 ms main"],
}


@pytest.mark.parametrize("view", VIEWS)
def test_every_view_starts_with_its_heaviest_rows(app, view):
    lines = [" ".join(line.split()) for line in app.text("report", view).splitlines()]
    titles = next(at for at, line in enumerate(lines) if line.startswith(("Self ", "Share ", "Total ", "Family ")))
    assert lines[titles + 1:][:len(VIEWS[view])] == VIEWS[view]


def test_a_frame_pasted_as_a_pattern_gets_a_warning_and_an_escaped_one_matches(app):
    for pasted, escaped, samples in ("[gc]", r"\[gc]", 10), (WALK, r"walk \(lib/data/tree.lua:9\)", 35):
        assert "is read as a regular expression" in app.run("report", "--focus", pasted).stderr
        assert app.run("report", "--focus", escaped).stderr == ""
        assert app.stacks("--focus", escaped).total() == samples


@pytest.mark.parametrize("words, status, message", [
    (["--tree", "--lines"], 2, "two views"), (["--state", "jit"], 2, "trace|interpreter"),
    (["--focus", "("], 2, "regular expression"), (["--from", "2", "--to", "1"], 2, "later than"),
    (["--frobnicate"], 2, "no option --frobnicate"), (["--pid", "x"], 2, "whole number"),
    (["--callers", "nobody"], 1, "no sampled function"), (["--live"], 1, "--mode alloc"),
    (["--l"], 2, "several options"), (["--collapsed", "-n", "1"], 2, "no --limit"),
    (["--slower-than", "5"], 1, "--zone-times"), (["--zone", "none"], 0, "filters leave no samples"),
    (["--callers", ""], 2, "needs a function's name"),
])
def test_a_wrong_request_says_what_to_do(app, words, status, message):
    result = app.run("report", *words, status=status)
    assert message in result.stderr and result.stdout == ""


def test_merging_reweights_frequencies_and_refuses_other_modes(tmp_path):
    fast = Crafted(frequency=1000).sample("main;fast", 100).save(tmp_path / "fast")
    slow = Crafted(frequency=300, start_seconds=1_700_000_010).sample("main;slow", 30).save(tmp_path / "slow")
    assert fast.stacks(slow.path) == {("main", "fast"): 100, ("main", "slow"): 100}
    assert fast.stacks("--from", "5", slow.path) == {("main", "slow"): 100}
    info = fast.json("info", slow.path)
    assert (info["frequency_hz"], info["independent_samples"], info["seconds"]) == (1000, 130, 11)
    wall = Crafted(mode="wall").sample("main").save(tmp_path / "wall")
    assert "do not add up" in fast.run("report", wall.path, status=1).stderr


def test_a_file_that_is_given_twice_counts_once(app, tmp_path):
    (tmp_path / "link").symlink_to(app.path)
    for again in app.path, tmp_path / "link":
        assert app.stacks(again).total() == 100
        assert "was given already" in app.run("report", again).stderr


def test_info_on_a_merge_does_not_speak_for_the_first_capture_alone(tmp_path):
    def saved(host, true_frequency, median, p99):
        crafted = Crafted().sample("main")
        crafted.add(HEADER, 0, 1000, true_frequency, 0, "perf", 1_700_000_000 * 10**9, "app", host, "", 0, 0, 0,
                    median, p99)
        return crafted.save(tmp_path / f"{median}.data")

    captures = saved("web1", 0, 2000, 9000), saved("web2", 250, 3000, 7000)
    for first, second in captures, reversed(captures):
        info = first.json("info", second.path)
        assert info["true_frequency_hz"] == 250
        assert table([info["cost"]], "handler_median_ns", "handler_p99_ns") == [(3000, 9000)]
        assert " on web1" in captures[0].text("info") and " on web" not in first.text("info", second.path)


def test_a_marker_is_found_without_its_brackets(tmp_path):
    capture = Crafted().sample(f"{WALK};[gc]").sample("main;libgcc_unwind").save(tmp_path / "gc")
    assert [row["name"] for row in capture.json("report", "--callers", "gc")] == ["[gc]"]


def test_lines_says_when_the_recording_left_stacks_out(ljprof):
    capture = ljprof.record_lua("repeat until os.clock() > 0.1", "--stacks", "none")
    assert "--stacks none counts only states" in capture.text("report", "--lines")


def test_info_tells_weights_from_stacks_really_taken(tmp_path):
    crafted = Crafted().sample("main", 10, weight=4).sample("[kernel]", weight=7, flags=DERIVED)
    crafted.sample("[unknown: trace];main", 3)
    crafted.add(COUNTERS, 2, 30)
    crafted.add(COUNTERS, 3, 0)
    capture = crafted.save(tmp_path / "weights")
    assert table([capture.info()], "samples", "independent_samples", "lost", "overruns", "incomplete_stacks") == [
        (50, 13, 5, 30, 3)]
    assert "5 samples (9.1%) were lost" in capture.run("report").stderr


def test_an_empty_profile_says_why(tmp_path):
    assert "too short a run" in Crafted().save(tmp_path / "short", seconds=0.001).run("report").stderr
    assert "--mode wall" in Crafted().save(tmp_path / "idle", seconds=5).run("report").stderr
    explained = Crafted()
    explained.define(NOTICE, 2, "no LuaJIT was found")
    assert explained.save(tmp_path / "none").run("report").stderr == "ljprof: warning: no LuaJIT was found\n"


def test_odd_names_stay_text_and_distinct_functions_stay_apart(tmp_path):
    crafted = Crafted().sample(["a;b\n\x1b[31m\udcff (é.lua:1)", "ends in 12"])
    crafted.sample("<anonymous> (m:0)", 2, variant=1).sample("<anonymous> (m:0)", 3, variant=2)
    capture = crafted.save(tmp_path / "odd")
    assert capture.stacks() == {(r"a,b\n\x1b[31m\xff (é.lua:1)", "ends in_12"): 1,
                                ("<anonymous> (m:0)",): 2, ("<anonymous>#2 (m:0)",): 3}
    assert "\x1b" not in capture.text("report", "--tree")


def test_a_long_message_keeps_its_end(tmp_path):
    notice = "é" * 3000 + ": the next step"
    crafted = Crafted().sample("main")
    crafted.define(NOTICE, 1, notice)
    capture = crafted.save(tmp_path / "long")
    assert capture.run("report").stderr == f"ljprof: warning: {notice}\n"
    assert notice in " ".join(capture.text("info").split())


def test_wall_mode_tells_waiting_from_running(tmp_path):
    crafted = Crafted(mode="wall").sample("main;work", 25).sample("main;read", 75, flags=OFF_CPU, state="c")
    capture = crafted.save(tmp_path / "wall")
    assert "25.0% running (--on-cpu), 75.0% waiting" in capture.text("report")
    assert capture.stacks("--off-cpu") == {("main", "read"): 75} and capture.stacks("--on-cpu").total() == 25


def test_alloc_mode_counts_bytes_and_live_ones_apart(tmp_path):
    crafted = Crafted(mode="alloc").sample("main;garbage", 3, weight=10**6).sample("main;leak", weight=500_000)
    capture = crafted.sample("main;leak", weight=500_000, flags=LIVE).save(tmp_path / "alloc")
    text = capture.text("report")
    assert "3.50 MB allocated" in text and "500 kB still live" in text and "Bytes" in text
    assert capture.stacks("--live") == {("main", "leak"): 500_000}


def test_zones_have_percentiles_and_slow_instances_select_samples(tmp_path):
    crafted = Crafted()
    outer, inner = crafted.zone("frame"), crafted.zone("frame", "physics")
    for number in range(1, 201):
        crafted.sample("main;slow" if number > 198 else "main;usual", zone=inner, instance=1000 + number)
        crafted.instance(inner, 1000 + number, 0.5, parent=number)
        crafted.instance(outer, number, milliseconds=number)
    capture = crafted.save(tmp_path / "zones")
    assert table(capture.json("report", "--zones"), "name", "samples", "count", "median_ms", "p99_ms", "max_ms") == [
        ("frame", 200, 200, 100, 198, 200), ("physics", 200, 200, 0.5, 0.5, 0.5)]
    assert capture.stacks("--slower-than", "199") == {("main", "slow"): 2}
    assert capture.stacks("--slower-than", "199", "--zone", "physics") == {}


def test_traces_group_under_their_root_and_stay_apart_across_flushes(tmp_path):
    crafted = Crafted()
    root = crafted.trace(1, f"{WALK}@10", loop_offset=40)
    side = crafted.trace(2, f"{WALK}@12", kind=2, parent=1, exit=0, root=1, root_start=f"{WALK}@10")
    later = crafted.trace(1, f"{DRAW}@5", generation=1)
    for trace, count, position in [(root, 5, 8), (root, 15, 60), (side, 30, 0), (later, 45, 0)]:
        crafted.sample(f"{WALK}@11*", count, state="trace", trace=trace, position=position)
    crafted.sample(f"{WALK}@12*;[trace exit]", 5, state="exit", trace=root, position=3, flags=TRACE_EXIT)
    rows = crafted.save(tmp_path / "traces").json("report", "--traces")
    assert table(rows, "trace", "parent", "exit", "root", "line", "samples", "family_samples") == [
        (1, None, None, 1, 10, 25, 55), (2, 1, 0, 1, 12, 30, 55), (1, None, None, 1, 5, 45, 45)]
    assert table(rows[:1], "entry_samples", "loop_samples", "exit_samples") == [(5, 15, 5)]
    assert table(rows[0]["exits"], "exit", "line", "samples") == [(3, 12, 5)]


def test_a_closed_pipe_ends_it_quietly_and_a_full_disk_does_not(app):
    with started(["sh", "-c", 'read go; exec "$0" report "$1"', LJPROF, app.path], stdin=subprocess.PIPE) as process:
        process.stdout.close()
        process.stdin.close()
        assert process.stderr.read() == ""
    with open("/dev/full", "w") as full:
        assert "No space left" in run([LJPROF, "report", app.path], stdout=full, status=1).stderr


def test_a_name_that_many_modules_use_is_shown_and_found_with_its_module(tmp_path):
    crafted = Crafted().sample("_M.get (/usr/local/openresty/lualib/resty/redis.lua:9);string.find", 50)
    crafted.sample("_M.get (/usr/local/openresty/lualib/resty/lrucache.lua:4);string.sub", 30)
    crafted.sample("stage.run (stages/parse.lua:6);string.gsub", 10).sample("stage.run (stages/check.lua:2)", 5)
    capture = crafted.save(tmp_path / "modules")
    text = capture.text("report")
    assert "string.find, under resty.redis.get\n" in text and "string.sub, under resty.lrucache.get\n" in text
    assert "string.gsub, under stage.run (parse.lua:6)\n" in text
    assert table(capture.json("report", "--callers", "redis.get"), "total") == [(50,)]
    assert capture.stacks("--focus", r"^_M\.get").total() == 80
