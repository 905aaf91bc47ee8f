"""The pages of waiting coroutines and of a heap."""

import pytest
from selenium.webdriver import Keys

from harness import ROOT, Capture, Profiler
from truth import assert_table_agrees, share


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    folder = ROOT / "tests" / "coroutines"
    return Profiler(tmp_path_factory.mktemp("gateway")).record(
        ["luajit", folder / "gateway.lua", 2, 50], "--mode", "wall", "--coroutines",
        env={"LUA_PATH": f"{folder}/?.lua;;"})


def test_waiting_coroutines_are_told_from_threads_and_idle_ones_can_be_hidden(show, gateway):
    page = show(gateway, "#tab=functions")
    stacks = gateway.stacks()
    assert f"Coroutine waiting {share(stacks.under('[coroutine]'), stacks.total())}" in page.texts("#legend button")
    assert "of coroutines waiting" in page.text("#facts") and page.text("#facts").endswith(" 1 thread")
    page.mouse("Moved", "#lanes", 0.6, 10)
    page.settle()
    at_once = sum(row["mean_waiting"] for row in gateway.json("report", "--waits"))
    assert float(page.texts("#tooltip > .muted")[0].removesuffix(" waiting at once")) == pytest.approx(at_once, rel=0.5)
    page.click("#no-idle")
    assert_table_agrees(page, gateway, "--no-idle")


def test_the_table_of_waits_is_that_of_report_and_leads_to_the_line(show, gateway):
    page = show(gateway, "#tab=waits")
    waits = gateway.json("report", "--waits")
    rows = page.rows("#wait-rows .row")
    assert [(row[4].rpartition(":")[2], row[2] == "all along") for row in rows] == \
        [(str(wait["line"]), wait["idle"]) for wait in waits]
    assert [float(row[0]) for row in rows] == pytest.approx([wait["mean_waiting"] for wait in waits], abs=0.051)
    assert page.text("#wait-scope") == ""
    page.press("]", Keys.DOWN)
    assert "whole profile" in page.text("#wait-scope")
    page.press(Keys.ESCAPE, Keys.HOME, Keys.ENTER)
    assert "-- wait: " in page.text("#line-rows .chosen")


@pytest.fixture(scope="module")
def heap(tmp_path_factory):
    ljprof = Profiler(tmp_path_factory.mktemp("heap"))
    script = ljprof.script("""
        local carts = {}
        function add(id)
          carts[id] = { note = ("x"):rep(200) .. id, items = { id, id } }
        end
        for id = 1, 5000 do add(id) end
    """)
    ljprof.run("heap", "-o", "heap.data", "--", "luajit", script)
    return Capture(ljprof.folder / "heap.data")


def test_a_heap_is_shown_in_bytes_by_type_and_with_no_time(show, heap):
    page = show(heap)
    total = heap.info()["samples"]
    assert "MB of Lua heap" in page.text("#facts") and page.text("#selected").endswith(f"{total:,} bytes")
    assert page.texts("[role=tab]:not([hidden])") == ["Flame graph", "Names", "Source", "Holders"]
    assert not page.find("#timeline").is_displayed()
    stacks = heap.stacks()
    for kind in "string", "table":
        assert f"{kind} {share(stacks.at(f'[{kind}]'), total)}" in page.texts("#legend button")
    page.press("/", "carts", Keys.ENTER, Keys.ESCAPE)
    assert page.texts("#details h3") == ["Held by", "Holds"]


def test_holders_are_those_of_report_and_lead_to_their_path(show, heap):
    page = show(heap)
    page.press("4")
    holders = heap.json("report")
    assert [(row[0], row[4].removesuffix(" (the rest)")) for row in page.rows("#holder-rows .row")[:5]] == \
        [(share(holder["bytes"], heap.info()["samples"]), holder["name"]) for holder in holders[:5]]
    page.press(Keys.DOWN, Keys.ENTER)
    assert page.hover_box(0.99, len(holders[0]["path"])) == (holders[0]["path"][-1], holders[0]["bytes"])
