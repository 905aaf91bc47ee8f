"""Stalls and frames on the page, and that all it says follows what is selected."""

import pytest
from selenium.webdriver import Keys

from browser import in_both_browsers
from harness.crafted import OFF_CPU, Crafted
from harness.timelines import lua
from truth import assert_table_agrees, share


def across(capture, seconds):
    return seconds / capture.info()["seconds"]


@in_both_browsers
def test_frames_are_bars_with_their_percentiles_and_a_click_selects_one(show, slow_frames):
    page = show(slow_frames, "#tab=functions")
    zone = slow_frames.json("report", "--zones")[0]
    assert page.rows(".track")[0] == ["frame", "all 900", f"median {zone['median_ms']:.2f} ms",
                                      f"99th {zone['p99_ms']:.1f} ms, max {zone['max_ms']:.1f} ms"]
    assert "Zone frame was slow 15 times in 900" in page.text("#details") and page.badge("stalls") == "15"
    slow = slow_frames.json("report", "--stalls", "--zone", "frame")[5]
    start, end = slow["start"], slow["start"] + slow["seconds"]
    page.click_at("#moments", across(slow_frames, (start + end) / 2), 20)
    assert_table_agrees(page, slow_frames, "--from", start, "--to", end)
    assert page.text("#chosen-stall").startswith(f"frame of 49.0 ms at {start:.3f} sin autosave (app.lua:8)")
    page.click("#chosen-stall .link")
    assert page.tab() == "source" and page.rows("#line-rows .chosen")[0][0] == share(45, 49)


def test_slow_frames_are_drawn_taller_and_in_another_colour(show, slow_frames):
    page = show(slow_frames)
    runs = page.driver.execute_script("""
        const canvas = document.querySelector("#moments");
        const row = canvas.getContext("2d").getImageData(0, 25, canvas.width, 1).data;
        const isRed = (x) => row[4 * x] > 200 && row[4 * x + 1] < 100;
        return [...Array(canvas.width).keys()].filter((x) => isRed(x) && !isRed(x - 1)).length""")
    assert runs == 15


@in_both_browsers
def test_keys_select_frames_and_a_threshold_agrees_with_report(show, slow_frames):
    page = show(slow_frames, "#tab=functions")
    for key, samples in ("w", 54), ("F", 53), (".", 4), ("f", 54), (",", 4):
        page.press(key)
        assert page.selected() == samples
    page.press("a")
    assert_table_agrees(page, slow_frames, "--zone", "frame", "--slower-than", "12")
    page.press(">", "50.5", Keys.ENTER)
    assert page.text(".chip") == "4 × frame of 50.5 ms or more"
    assert_table_agrees(page, slow_frames, "--zone", "frame", "--slower-than", "50.5")
    page.press(Keys.ESCAPE)
    assert page.selected() == slow_frames.info()["samples"]


def test_stalls_need_no_zones_and_are_those_of_report(show, stutters):
    page = show(stutters, "#tab=stalls")
    rows = [row for row in stutters.json("report", "--stalls") if row["stands_out"]]
    assert [(row[0], float(row[1].split()[0])) for row in page.rows("#stall-rows .row")] == \
        [(f"{row['start']:.3f} s", pytest.approx(row["seconds"] * 1e3)) for row in rows]
    assert page.texts(".cause b") == ["3 times, 40 to 64 ms", "Once, 102 ms"]
    assert page.rows(".track") == [["Stalls", "4"]]
    page.press(Keys.DOWN, Keys.DOWN, Keys.ENTER)
    assert page.tab() == "flame" and page.selected() == rows[1]["samples"]
    page = show(stutters, "#tab=stalls&range=0,1000000")
    assert page.badge("stalls") == "2" and "whole recording; 2 of them below" in page.text("#causes")


def test_a_finding_leads_to_its_stalls(show, stutters):
    page = show(stutters)
    page.click(".hint .follow")
    assert page.selected() == stutters.json("report", "--findings")[0]["samples"] == 156


def test_findings_say_that_they_do_not_follow_a_range_and_badges_do(show, shop):
    page = show(shop)
    assert page.texts(".hint") and page.badge("findings") == str(len(shop.json("report", "--findings")))
    with page.dragging_from(0.05):
        page.drag_to(0.2)
    filters = page.range_filters()
    for tab in "traces", "aborts":
        sampled = [row for row in shop.json("report", f"--{tab}", *filters) if row["samples"]]
        assert page.badge(tab) == str(len(sampled) or "")
    assert page.texts(".hint") == [] and page.badge("findings") == "overall"
    page.press("6")
    assert "whole profile" in page.text("#finding-scope")
    assert page.text("#finding-scope code") == " ".join(["ljprof report", *filters])


def test_a_tab_that_a_filter_empties_says_so(show, tmp_path):
    crafted = Crafted().abort("f (a.lua:1)@2", "NYI").sample("f (a.lua:1)", 5)
    crafted.sample("g (a.lua:9)*", 5, state="trace", trace=crafted.trace(1, "g (a.lua:9)"))
    page = show(crafted.save(tmp_path / "x"), "#tab=traces")
    assert page.badge("aborts") == "1"
    page.click("#trace-rows .primary")
    page.press("5")
    assert page.badge("aborts") == "" and "no aborts, but the whole profile has 1" in page.text("#message")


def test_a_page_says_what_the_command_filtered(show, slow_frames):
    assert show(slow_frames).text("#filters") == ""
    filters = "--zone", "frame", "--slower-than", "10"
    part = share(slow_frames.stacks(*filters).total(), slow_frames.info()["samples"])
    assert show(slow_frames, options=filters).text("#filters") == \
        f"This page is filtered by --zone frame --slower-than 10. It has {part} of the recording."


def test_a_wall_profile_counts_samples_as_report_does_and_an_ffi_call_is_c(show, tmp_path):
    crafted = Crafted("wall").sample(lua("sleep") + ";cdata.__call;poll;syscall", 7, 100, state="c", flags=OFF_CPU)
    capture = crafted.save(tmp_path / "wall")
    page = show(capture)
    assert "7 samples taken" in capture.text("report") and "7 samples taken" in page.text("#facts")
    assert page.text("#selected") == "700 ms · 700 sample periods"
    assert page.hover_box(0.5, 4)[0] == "poll"
    builtin, native = page.driver.execute_script("""
        const column = document.querySelector("#flame-canvas").getContext("2d").getImageData(900, 0, 1, 100).data;
        return [70, 90].map((y) => [...column.slice(4 * y, 4 * y + 3)])""")
    assert builtin == pytest.approx([0xc9, 0xb2, 0xf5], abs=3) and native == pytest.approx([0x8d, 0xc2, 0xf5], abs=3)
