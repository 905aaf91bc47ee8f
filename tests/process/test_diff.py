"""Comparing two captures."""

from xml.etree import ElementTree

import pytest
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
