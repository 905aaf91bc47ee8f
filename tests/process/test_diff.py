"""Comparing two captures."""

import json
from xml.etree import ElementTree

import pytest
from harness import ROOT
from harness.crafted import Crafted


def capture_of(path, counts, **session):
    crafted = Crafted(**session)
    for stack, count in counts.items():
        crafted.sample(f"main;{stack}", count)
    return crafted.save(path)


@pytest.fixture
def pair(tmp_path):
    """Every line has moved. `parse` has doubled, and `steady` differs only as chance would have it."""
    old = capture_of(tmp_path / "old", {"parse (a.lua:10)": 200, "steady (a.lua:20)": 500, "gone (a.lua:30)": 100,
                                        "<anonymous> (a.lua:40)": 150, "<anonymous> (a.lua:50)": 50})
    new = capture_of(tmp_path / "new", {"parse (a.lua:20)": 400, "steady (a.lua:30)": 520, "fresh (a.lua:35)": 80,
                                        "<anonymous> (a.lua:50)": 150, "<anonymous> (a.lua:60)": 50})
    return old, new


def changes(old, new, *options):
    return {row["name"]: row["self"] for row in new.json("diff", *options, old.path)}


def test_functions_match_though_their_lines_moved_and_noise_is_marked(pair):
    found = changes(*pair)
    assert [(name, change["old"], change["new"]) for name, change in found.items() if not change["noise"]] == [
        ("parse (a.lua:20)", 200, 400), ("gone (a.lua:30)", 100, 0), ("fresh (a.lua:35)", 0, 80)]
    assert found["<anonymous> (a.lua:50)"]["old"] == 150 and found["steady (a.lua:30)"]["change_percent"] == 2
    text = pair[1].text("diff", pair[0].path)
    assert "+20.0%" in text and "~+2.0%" in text


def test_functions_match_in_another_checkout_and_at_another_frequency(tmp_path):
    old = capture_of(tmp_path / "old", {"f (v1/a.lua:1)": 100, "f (v1/b.lua:1)": 50}, frequency=100)
    new = capture_of(tmp_path / "new", {"f (v2/a.lua:3)": 1000, "f (v2/b.lua:3)": 500}, frequency=1000)
    assert changes(old, new)["f (v2/b.lua:3)"] == {"old": 500, "new": 500, "change_percent": 0, "noise": True}


def test_shares_compare_runs_of_different_lengths(tmp_path):
    old = capture_of(tmp_path / "old", {"a": 300, "b": 100})
    new = capture_of(tmp_path / "new", {"a": 900, "b": 300})
    assert not changes(old, new)["a"]["noise"]
    assert all(change["noise"] for change in changes(old, new, "--shares").values())


def test_fail_above_fails_on_real_growth_only(pair):
    old, new = pair
    assert "parse (a.lua:20) grew by 20.0%" in new.run("diff", "--fail-above", "10", old.path, status=1).stderr
    new.run("diff", "--fail-above", "25", old.path)
    new.run("diff", "--fail-above", "0", "--focus", "steady", old.path)


def test_the_flame_graph_tells_growth_from_noise(pair):
    old, new = pair
    new.run("diff", "-o", "change.svg", old.path)
    texts = list(ElementTree.parse(new.path.parent / "change.svg").getroot().itertext())
    assert any("parse" in text and "200 ms to 400 ms" in text and "noise" not in text for text in texts)
    assert any("steady" in text and "within noise" in text for text in texts)


@pytest.mark.parametrize("output", ["-", "/dev/stdout"])
def test_a_flame_graph_has_standard_output_to_itself(pair, output):
    old, new = pair
    assert ElementTree.fromstring(new.text("diff", "-o", output, old.path)).tag.endswith("svg")


@pytest.mark.parametrize("words, message", [(["-o", "x.html"], "end it with .svg"), (["-o", "-", "--json"], "share")])
def test_an_output_that_would_not_hold_what_was_asked_for_is_refused(pair, tmp_path, words, message):
    old, new = pair
    assert message in new.run("diff", *words, old.path, status=2).stderr
    assert set(tmp_path.iterdir()) == {old.path, new.path}


def test_what_does_not_compare_is_refused(pair, tmp_path):
    old, _ = pair
    assert "two captures" in old.run("diff", status=2).stderr
    assert "do not compare" in old.run("diff", capture_of(tmp_path / "w", {"a": 1}, mode="wall").path, status=1).stderr
    assert "no samples to compare" in old.run("diff", capture_of(tmp_path / "e", {}).path, status=1).stderr


ROUTES = """
local routes = {}
local function get(path, handler) routes[#routes + 1] = { path = path, handler = handler } end
%sget(%s"/a", function() local x = 0 for i = 1, 3e6 do x = x + i %% 7 end return x end)
get(%s"/b", function() local x = 0 for i = 1, 1e6 do x = x + i %% 7 end return x end)
for _ = 1, 20 do for _, route in ipairs(routes) do route.handler() end end
"""


@pytest.mark.parametrize("prefix", ["", "'' .. "], ids=["named", "alike"])
def test_a_route_that_is_added_above_others_changes_nothing(ljprof, prefix):
    old = ljprof.record_lua(ROUTES % ("", prefix, prefix), "-F", 4000)
    new = ljprof.record_lua(ROUTES % ('get("/new", function() return 1 end)\n', prefix, prefix), "-F", 4000)
    rows = new.json("diff", "--shares", old.path)
    pairs = {(row["old_name"].rsplit(":", 1)[1], row["line"]) for row in rows
             if row["name"].startswith(("get(", "<passed to get>")) and row["self"]["new"] > 20}
    assert pairs == {("3)", 4), ("4)", 5)}
    assert not any(row["edited"] for row in rows if row["line"] in (4, 5))


def test_a_capture_of_the_first_release_pairs_with_todays_names(ljprof):
    old = ROOT / "tests" / "captures" / "format1.data"
    source = (ROOT / "tests" / "captures" / "format1.lua").read_text()
    ljprof.script("-- moved\n" + source, "format1.lua")
    new = ljprof.record(["luajit", "format1.lua"], env={"LUA_PATH": f"{ROOT}/agent/api/?.lua;;"})
    renamed = [row for row in new.json("diff", old) if (row["old_name"] or "").startswith("<anonymous>")]
    assert renamed and all(row["line"] == int(row["old_name"].rsplit(":", 1)[1][:-1]) + 1 for row in renamed)
    assert not any("<anonymous>" in row["name"] for row in renamed)


def test_functions_that_cannot_be_told_apart_are_compared_as_one(tmp_path):
    old = capture_of(tmp_path / "old", {"<anonymous> (a.lua:3)": 300, "<anonymous> (a.lua:4)": 100})
    new = capture_of(tmp_path / "new", {"<anonymous> (a.lua:3)": 2, "<anonymous> (a.lua:4)": 300,
                                        "<anonymous> (a.lua:5)": 100})
    [row] = [row for row in new.json("diff", "--fail-above", "1", old.path) if row["kind"] == "lua"]
    assert (row["functions"], row["self"]["old"], row["self"]["new"]) == (3, 400, 402)


@pytest.fixture
def regression(tmp_path):
    """`render` has its library do three times the work."""
    def run(name, factor):
        encode = "serve (app/main.lua:1);render (app/view.lua:1);encode (/usr/share/lua/5.1/json/init.lua:1)"
        return capture_of(tmp_path / name, {f"{encode};string.gsub": 150 * factor, encode: 50 * factor,
                                            "serve (app/main.lua:1)": 800})

    return run("old", 1), run("new", 3)


@pytest.mark.parametrize("options, first", [
    ([], "render (app/view.lua:1)"),
    (["--sort", "self"], "string.gsub"),
    (["--by", "file"], "/usr/share/lua/5.1/json/init.lua"),
    (["--by", "dir"], "/usr/share/lua/5.1/json"),
    (["--by", "package", "--sort", "self"], "json"),
])
def test_the_users_function_leads_unless_another_order_is_asked_for(regression, options, first):
    old, new = regression
    assert new.json("diff", *options, old.path)[0]["name"] == first
    assert new.text("diff", *options, old.path).splitlines()[3].endswith(first)
    assert f"{first} grew by" in new.run("diff", *options, "--fail-above", "5", old.path, status=1).stderr


def test_by_total_the_largest_total_leads(regression):
    old, new = regression
    growths = [row["total"]["change_percent"] for row in new.json("diff", "--sort", "total", old.path)]
    assert growths == [40, 40, 40, 40, 30]


def test_an_edited_function_leads_the_helper_that_it_calls_more_often(ljprof):
    source = """
        local function helper() local x = 0 for i = 1, 1e5 do x = (x * 3 + i) %% 1000003 end end
        local function caller() for _ = 1, %d do helper() end end
        jit.off(caller)
        caller()
    """
    old, new = (ljprof.record_lua(source % count, "-F", 4000) for count in (50, 300))
    first, second = new.json("diff", old.path)[:2]
    assert (first["name"], first["edited"], second["name"]) == ("caller (app.lua:2)", True, "helper (app.lua:1)")


@pytest.mark.parametrize("old_counts, new_counts, status", [
    ((1000, 1900, 1200, 1500, 1000), (1900, 1400, 1800, 1200, 1700), 0),
    ((1300, 1330, 1290, 1340, 1320), (1600, 1580, 1630, 1590, 1610), 1),
], ids=["wide", "narrow"])
def test_the_spread_of_several_runs_sets_the_noise(ljprof, old_counts, new_counts, status):
    def runs(side, counts):
        return [capture_of(ljprof.folder / f"{side}{number}", {"f (a.lua:1)": count, "g (a.lua:9)": 2000}).path
                for number, count in enumerate(counts)]

    old, new = runs("old", old_counts), runs("new", new_counts)
    assert "five a side" in ljprof.run("diff", "--fail-above", "2", old[0], new[0], status=1).stderr
    result = ljprof.run("diff", "--old", *old, "--fail-above", "2", "--new", *new, "--json", status=status)
    change = next(row["self"] for row in json.loads(result.stdout) if row["name"] == "f (a.lua:1)")
    assert change["old"] == sum(old_counts) / 5 and change["new"] == sum(new_counts) / 5
    assert "go together" in ljprof.run("diff", "--old", *old, status=2).stderr
