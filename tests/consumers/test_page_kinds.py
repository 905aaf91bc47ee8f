"""The pages of waiting coroutines and of a heap."""

import pytest
from selenium.webdriver import Keys

from harness import ROOT, Profiler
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
