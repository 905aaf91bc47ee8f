"""Each export, loaded by the program that it is for, says what `report` says."""

import base64
import contextlib
import json
import os
import re
import tempfile
from collections import Counter
from xml.etree import ElementTree

import jsonschema
import pytest
from harness.crafted import Crafted

from browser import Document, exact, in_both_browsers, resize
from harness import BUILD, ROOT, needs_conda, run, started, wait_until
from truth import HOSTILE, exported, function_weights, share, split_label

NODE_MODULES = ROOT / "tests" / "node_modules"
SPEEDSCOPE = NODE_MODULES / "speedscope" / "dist" / "release"
SVG = "{http://www.w3.org/2000/svg}"


def pprof(path, *options):
    result = run(["go", "tool", "pprof", *options, path], cwd=path.parent,
                 env={"PATH": f"/usr/lib/go-1.19/bin:{os.environ['PATH']}", "HOME": path.parent})
    assert not re.search("symboliz|error", result.stderr, re.IGNORECASE)
    return result.stdout


def pprof_top(path, *options):
    """The flat and the cumulative values by name."""
    table = pprof(path, "-top", "-nodefraction=0", "-nodecount=100000", *options)
    rows = re.findall(r"^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+%  (.*)$", table, re.MULTILINE)
    return [+Counter({row[2]: int(row[column]) for row in rows}) for column in (0, 1)]


def test_pprof_has_the_weights_of_every_function(any_capture):
    in_bytes = any_capture.info()["mode"] == "alloc"
    flat, cumulative = pprof_top(exported(any_capture, "out.pb.gz"), "-unit=B" if in_bytes else "-sample_index=samples")
    assert flat == function_weights(any_capture, "self")
    assert cumulative == function_weights(any_capture, "total")


def test_pprof_shows_time_or_bytes_by_default(any_capture):
    info = any_capture.info()
    in_bytes = info["mode"] == "alloc"
    table = pprof(exported(any_capture, "out.pb.gz"), "-top", "-unit=B" if in_bytes else "-unit=ms")
    assert f"Type: {'alloc_space' if in_bytes else info['mode']}\n" in table
    total = float(re.search(r"of ([\d.]+)(B|ms) total", table)[1])
    assert total == pytest.approx(info["samples"] * (1 if in_bytes else 1000 / info["frequency_hz"]), abs=0.01)


@pytest.mark.parametrize("label, filters", [
    ("state=^gc$", ["--state", "gc"]), ("tid=^101$", ["--thread", "101"]), ("thread=worker", ["--thread", "worker"]),
    ("zone=^frame/physics$", ["--zone", "physics"]),
])
def test_pprof_can_filter_by_label(threads, label, filters):
    flat, _ = pprof_top(exported(threads, "out.pb.gz"), "-sample_index=samples", f"-tagfocus={label}")
    assert flat and flat == function_weights(threads, "self", *filters)


@pytest.mark.parametrize("labels, keys", [("state,thread", {"state", "thread"}), ("none", set())])
def test_pprof_carries_only_the_labels_that_are_asked_for(threads, labels, keys):
    path = exported(threads, "few.pb.gz", "--labels", labels)
    assert set(re.findall(r"(?m)^ *(\w+): Total", pprof(path, "-tags"))) == keys
    assert pprof_top(path, "-unit=ms") == pprof_top(exported(threads, "all.pb.gz"), "-unit=ms")


def test_many_sets_of_labels_get_a_warning_that_names_the_option(tmp_path):
    crafted = Crafted()
    for number in range(1, 301):
        crafted.sample("f (a.lua:1)*", state="trace", trace=crafted.trace(number, "f (a.lua:1)"))
    capture = crafted.save(tmp_path / "traces")
    assert "300 different sets of labels" in capture.run("export", "-o", "all.pb.gz").stderr
    assert capture.run("export", "--labels", "state,pid", "-o", "few.pb.gz").stderr.count("labels") == 0
    assert pprof(tmp_path / "few.pb.gz", "-raw").count("state:[trace]") == 1
    assert "goes with pprof" in capture.run("export", "--labels", "none", "-o", "x.svg", status=2).stderr


def test_pprof_of_a_range_lasts_as_long_as_that_range(threads):
    assert "Duration: 250ms" in pprof(exported(threads, "out.pb.gz", "--from", "0.25", "--to", "0.5"), "-top")


def test_pprof_has_lines(shop):
    filters = "--focus", "^label ", "--state", "interpreter"
    flat, _ = pprof_top(exported(shop, "lua.pb.gz", "--lua-only", *filters), "-sample_index=samples", "-lines")
    hottest = shop.json("report", "--lines", *filters)[0]
    assert flat.most_common(1) == [(f"label (app.lua:13) app.lua:{hottest['line']}", hottest["samples"])]


def speedscope_self_times(data, profile):
    """Replays a thread's events."""
    times, stack, before = Counter(), [], 0
    for event in profile["events"]:
        if stack:
            times[data["shared"]["frames"][stack[-1]]["name"]] += event["at"] - before
        before = event["at"]
        if event["type"] == "O":
            stack.append(event["frame"])
        else:
            assert stack.pop() == event["frame"]
    assert not stack
    return +times


def test_speedscope_file_fits_its_schema_and_adds_up(any_capture):
    needs_conda("Node.js")
    data = json.loads(exported(any_capture, "out.speedscope.json").read_text())
    shortened = [profile | {"events": profile["events"][:200]} for profile in data["profiles"]]
    schema = json.loads((SPEEDSCOPE / "file-format-schema.json").read_text())
    jsonschema.validate(data | {"profiles": shortened}, schema)
    info = any_capture.info()
    unit = 1 if info["mode"] == "alloc" else 1e9 / info["frequency_hz"]
    times = sum((speedscope_self_times(data, profile) for profile in data["profiles"]), Counter())
    assert {name: round(time / unit) for name, time in times.items()} == function_weights(any_capture, "self")


def test_speedscope_leaves_a_gap_where_the_thread_waited(shop):
    [profile] = json.loads(exported(shop, "out.speedscope.json").read_text())["profiles"]
    assert profile["endValue"] / 1e9 == pytest.approx(shop.info()["seconds"], rel=0.15)
    assert profile["endValue"] / 1e9 > shop.info()["samples"] / shop.info()["frequency_hz"] + 0.1


def test_speedscope_shows_the_hottest_function_and_its_share(any_capture, browser):
    needs_conda("Node.js")
    path = exported(any_capture, "out.speedscope.json")
    # This is how speedscope's own command hands a file to its page.
    loader = path.with_suffix(".js")
    loader.write_text(f"speedscope.loadFileFromBase64('{path.name}', '{base64.b64encode(path.read_bytes()).decode()}')")
    page = Document(browser, SPEEDSCOPE / "index.html", f"#localProfilePath={loader}&view=sandwich")
    rows = wait_until(lambda: [row for row in page.rows("tr") if "%" in row[0]], "speedscope's table")

    all_threads = [thread for process in any_capture.info()["processes"] for thread in process["threads"]]
    busiest = max(all_threads, key=lambda thread: thread["samples"])
    weights = function_weights(any_capture, "self", "--thread", busiest["tid"])
    _, self_cell, name = rows[0]
    assert weights[name] == max(weights.values())
    amount, unit, percent = re.fullmatch(r"([\d.]+) ?(\w+) \(>?([\d.]+)%\)", self_cell).groups()
    assert float(percent) == pytest.approx(100 * weights[name] / busiest["samples"], abs=1)
    period = 1 / (any_capture.info()["frequency_hz"] or 1)
    scale = {"ms": 1e-3 / period, "s": 1 / period, "KB": 2**10, "MB": 2**20, "GB": 2**30}[unit]
    assert float(amount) * scale == pytest.approx(weights[name], rel=0.01)


@contextlib.contextmanager
def firefox_profiler(path):
    """Gives a function that asks the Firefox Profiler about the file."""
    needs_conda("Node.js")
    program = [BUILD / "node" / "bin" / "node", NODE_MODULES / ".bin" / "profiler-cli"]
    # The folder holds a socket, whose path must be short.
    with tempfile.TemporaryDirectory(prefix="ljprof-test-") as sessions:
        def ask(*words, status=0):
            return run([*program, *words, "--session", "test", "--json"], status=status, env=environment)

        # Its `load` command gives the daemon only half a second to start, which a loaded machine misses.
        environment = {"PROFILER_CLI_SESSION_DIR": sessions}
        with started([*program, "--daemon", path, "--session", "test"], env=environment):
            wait_until(lambda: os.listdir(sessions) and ask("status", status=None).returncode == 0, "the profile")
            yield lambda *words: json.loads(ask(*words).stdout)


def test_firefox_profiler_has_the_weights_of_every_function_and_thread(any_capture):
    in_bytes = any_capture.info()["mode"] == "alloc"
    with firefox_profiler(exported(any_capture, "out.firefox.json")) as ask:
        threads = ask("thread", "list")["threads"]
        assert len(threads) == sum(bool(thread["samples"]) for process in any_capture.info()["processes"]
                                   for thread in process["threads"])
        for thread in threads:
            answer = ask("thread", "functions", "--thread", thread["threadHandle"], "--limit", "100000")
            assert answer["weightType"] == ("bytes" if in_bytes else "samples")
            shown, expected = Counter(), Counter()
            for function in answer["functions"]:
                shown[function["name"]] += function["selfSamples"]
            for label, weight in function_weights(any_capture, "self", "--thread", thread["tid"]).items():
                expected[split_label(label)[0]] += weight
            assert +shown == expected


def test_firefox_profiler_has_zones_and_stalls_as_markers(slow_frames, stutters):
    def markers(capture):
        with firefox_profiler(exported(capture, "out.firefox.json")) as ask:
            found = ask("thread", "markers", "--thread", "t-0")["byType"]
            by_cause = ask("thread", "markers", "--thread", "t-0", "--search", "autosave")["filteredMarkerCount"]
            return {row["markerName"]: (row["count"], round(row["durationStats"]["max"])) for row in found}, by_cause

    assert markers(slow_frames) == ({"frame": (900, 54), "frame/save": (15, 50), "Slow frame": (15, 54)}, 15)
    assert markers(stutters) == ({"Stall": (4, 102)}, 3)


def svg_boxes(path):
    """The label, the weight and the rectangle of each box."""
    for group in ElementTree.parse(path).iter(f"{SVG}g"):
        label, detail = group.find(f"{SVG}title").text.split("\n")
        yield label, exact(detail), {key: float(group.find(f"{SVG}rect").get(key)) for key in ("x", "y", "width")}


def test_svg_boxes_are_as_wide_as_their_weights_and_stand_on_their_callers(any_capture):
    [(_, total, root), *boxes] = svg_boxes(exported(any_capture, "out.svg"))
    assert total == any_capture.info()["samples"]
    for _, weight, box in boxes:
        assert box["width"] == pytest.approx(root["width"] * weight / total, abs=1.01)
        assert any(under["y"] == box["y"] + 18 and under["x"] - 0.02 <= box["x"] <= under["x"] + under["width"] + 1
                   for under in [root, *(other for _, _, other in boxes)])
    [(hottest, _)] = function_weights(any_capture, "self").most_common(1)
    assert sum(weight for label, weight, _ in boxes if label == hottest) == pytest.approx(
        function_weights(any_capture, "total")[hottest], rel=0.01)


def test_svg_zooms_and_searches_in_a_browser(shop, browser):
    picture = Document(browser, exported(shop, "out.svg"))
    whole = picture.find(".box rect").rect["width"]
    box = next(box for box in browser.find_elements("css selector", ".box") if box.text.startswith("label"))
    assert box.rect["width"] < whole / 2
    box.click()
    assert box.find_element("css selector", "rect").rect["width"] == pytest.approx(whole)

    picture.find("#search").click()
    browser.switch_to.alert.send_keys("NEST (")
    browser.switch_to.alert.accept()
    nested = function_weights(shop, "total")["nest (app.lua:23)"]
    assert picture.text("#search") == f"{share(nested, shop.info()['samples'])} matched"
    assert picture.complaints() == picture.requests() == []


@in_both_browsers
def test_svg_fills_the_window_and_searches_as_the_page_does(stutters, driver):
    picture = Document(driver, exported(stutters, "out.svg", "--to", "2"))
    assert any("Filtered by --to 2" in text for text in picture.texts("text"))
    try:
        resize(driver, 900, 600)
        picture.settle()
        assert picture.find(".box rect").rect["width"] == pytest.approx(900 - 24, abs=2)
    finally:
        resize(driver)
    for typed, pattern in ("autosave|search", "autosave|search"), ("save$", "autosave"):
        picture.find("#search").click()
        driver.switch_to.alert.send_keys(typed)
        driver.switch_to.alert.accept()
        part, whole = (stutters.stacks("--to", "2", *focus).total() for focus in (["--focus", pattern], []))
        wait_until(lambda: picture.text("#search") == f"{share(part, whole)} matched", "the matched share")
    assert picture.complaints() == []


def test_hostile_chunk_name_stays_text_in_the_svg(shop, browser):
    picture = Document(browser, exported(shop, "out.svg", "--focus", "onerror"))
    assert f"<main> ({HOSTILE}:0)" in picture.texts(".box text")
    assert picture.texts("img, parsererror") == [] and len(picture.texts("script")) == 1
    assert picture.complaints() == picture.requests() == []
