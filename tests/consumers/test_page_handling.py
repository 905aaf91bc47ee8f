"""The page's links, its keys, Back, and a narrow window."""

import pytest
from selenium.webdriver import Keys

from browser import in_both_browsers, resize
from harness.crafted import OFF_CPU, STATES, Crafted

LONG_NAME = "a_module_with_a_very_long_name_that_its_siblings_share"


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    """80 aborts and traces in 40 files, whose names differ only at the end or in their folder. Every colour."""
    crafted = Crafted("wall")
    for number in range(80):
        file = f"plugins/p{number % 2}/{LONG_NAME}_{number % 40 // 2}.lua"
        frame = f"handle_a_request_of_the_kind_{number} ({file}:{123400 + number})"
        crafted.abort(frame, "NYI").sample(frame, 100 - number)
        crafted.sample(f"{frame}*", 100 - number, state="trace", trace=crafted.trace(number + 1, frame))
    for state in STATES:
        crafted.sample("main", 100, state=state)
    return crafted.sample("main;poll", weight=60000, flags=OFF_CPU).save(tmp_path_factory.mktemp("crowded") / "x")


@pytest.fixture(scope="module")
def long_file(tmp_path_factory):
    """A loop that stays interpreted at line 150, and 400 other sampled lines."""
    crafted = Crafted().abort("f (long.lua:1)@150", "NYI").sample("f (long.lua:1)@150", 1000)
    for line in range(2, 402):
        crafted.sample(f"f (long.lua:1)@{line}")
    return crafted.save(tmp_path_factory.mktemp("long") / "x")


def marked_line(page):
    """The number of the marked line, if it is in sight."""
    [row] = page.rows("#line-rows .chosen")
    box, outer = page.find("#line-rows .chosen").rect, page.find("#line-rows").rect
    assert outer["y"] <= box["y"] <= outer["y"] + outer["height"]
    return row[4]


@pytest.mark.parametrize("fragment, link, line", [
    ("", ".hint p .link", "150"), ("#tab=findings", ".finding p .link", "150"), ("#tab=aborts", ".primary", "150"),
    ("#tab=aborts", "#abort-rows [title='long.lua:1']", None), ("#tab=functions", "#function-rows .link", None),
    ("#tab=functions", "#details .place .link", None)])
def test_every_place_is_a_link(show, long_file, fragment, link, line):
    page = show(long_file, fragment)
    if fragment:  # In the flame graph it would choose a function, whose details replace the hints.
        page.press(Keys.DOWN)
    page.click(link)
    assert page.tab() == "source" and page.text("#source-path") == "long.lua"
    assert f"line={line or 1}" in page.settled_fragment("line=")
    assert not line or marked_line(page) == line


def test_a_finding_leads_to_what_its_command_shows(show, long_file):
    page = show(long_file, "#tab=findings")
    page.click(".finding > b")
    assert page.tab() == "aborts"


@in_both_browsers
def test_a_link_leads_to_its_line_every_time(show, long_file):
    page = show(long_file, "#tab=aborts")
    page.click("#abort-rows .primary")
    page.press(Keys.END)
    assert page.texts("#line-rows .chosen") == []
    page.back()
    page.click("#abort-rows .primary")
    assert marked_line(page) == "150"


@in_both_browsers
def test_tab_goes_through_a_list_that_scrolls(show, crowded):
    page = show(crowded, "#tab=aborts")
    page.press(Keys.DOWN, *[Keys.TAB] * 159)
    assert "kind_79" in page.focused()
    page.press(Keys.ENTER)
    page.back()
    assert "kind_79" in page.text("#abort-rows"), "Back finds the list where it was"
    page = show(crowded, "#tab=source")
    page.press(Keys.LEFT, *[Keys.TAB] * 39, Keys.ENTER)
    assert page.text("#source-path") == f"plugins/p1/{LONG_NAME}_19.lua" and "_19.lua" in page.focused()


@in_both_browsers
def test_arrows_move_in_every_list(show, crowded, long_file):
    page = show(crowded, "#tab=traces")
    page.press(*[Keys.DOWN] * 50, Keys.UP)
    assert "#49" in page.focused()
    page.press(Keys.ENTER)
    assert page.tab() == "flame" and page.text(".chip") == "Trace #49"
    page.press(Keys.ESCAPE, "3", Keys.LEFT)
    page.press(Keys.LEFT)
    page.press(Keys.DOWN)
    assert page.text("#source-path") == f"plugins/p1/{LONG_NAME}_0.lua"
    page = show(long_file, "#tab=source&line=150")
    page.press(*[Keys.DOWN] * 60)
    assert page.focused().endswith("210")


def test_a_control_keeps_the_focus_when_it_is_drawn_again(show, crowded):
    page = show(crowded)
    page.find("#legend button").send_keys(Keys.ENTER)
    page.settle()
    assert page.texts(".chip") == ["Compiled"]
    page.press(Keys.ENTER)
    assert page.texts(".chip") == []


@in_both_browsers
def test_back_undoes_a_search_and_other_small_steps(show, stutters):
    page = show(stutters)
    page.press("/", "autosave", Keys.DOWN, "{", "{")
    assert page.texts(".chip") and page.text("#matched")
    page.back()
    assert not page.texts(".chip") and page.text("#matched")
    page.back()
    assert page.find("#search").get_attribute("value") == page.text("#matched") == ""


def test_the_zoom_stays_when_native_frames_go_or_the_graph_is_inverted(show, tmp_path):
    crafted = Crafted().sample("main;run;f (a.lua:1);helper;g (a.lua:5)", 3).sample("main;run;h (a.lua:9)", 9)
    page = show(crafted.save(tmp_path / "x"))
    page.click_box(0.95, 5)
    for key, row in ("l", 2), ("l", 5), ("i", 1):
        page.press(key)
        assert page.hover_box(0.02, row) == page.hover_box(0.98, row) == ("g", 3)


@in_both_browsers
def test_nothing_that_matters_is_cut_off_at_1024_pixels(show, driver, crowded):
    resize(driver, 1024, 700)
    try:
        page = show(crowded, "#range=0,900000&lane=0")
        assert len(page.texts("#legend button")) == 9
        assert page.cut_off("#legend > *, .chip, #selected, [role=tab], .switch") == []
        for key, rows in ("5", "#abort-rows"), ("4", "#trace-rows"), ("2", "#function-rows"), ("3", "#file-rows"):
            page.press(key)
            ends = page.texts(f"{rows} .clipped > :last-child")
            assert len(set(ends)) >= 5 and page.cut_off(f"{rows} .clipped > :last-child") == []
        assert page.rows("#line-rows .row")[0][4] == "123400" and page.cut_off("#line-rows .row > :nth-child(5)") == []
        page.press("5")
        assert page.texts("#abort-rows .primary")[:2] == [
            f"p{number}/{LONG_NAME}_0.lua:12340{number}" for number in (0, 1)]
        assert driver.execute_script("return document.documentElement.scrollWidth") <= 1024
    finally:
        resize(driver)
