"""The page in a real browser. Every number on it is checked against `report`."""

import re
from collections import Counter

import pytest
from selenium.webdriver import Keys

from browser import Page, exact
from harness import wait_until
from harness.crafted import Crafted
from synthetic import synthetic_capture
from truth import HOSTILE, assert_table_agrees, exported, function_weights, share, split_label


def row_under_phase(stacks):
    """The flame graph's row for what shop.lua's phases run. Row 0 is the root."""
    [(heaviest, _)] = stacks.most_common(1)
    return heaviest.index("phase (app.lua:35)") + 2


def test_function_table_agrees_with_report_in_the_right_unit(show, any_capture):
    page = show(any_capture, "#tab=functions")
    selves, _ = assert_table_agrees(page, any_capture)
    hottest = [weight for _, weight in function_weights(any_capture, "self").most_common(len(selves))]
    assert selves == hottest + [0] * (len(selves) - len(hottest))
    info = any_capture.info()
    quantity = {"cpu": "s CPU time", "wall": "s wall time", "alloc": "B allocated"}[info["mode"]]
    assert quantity in page.text("#facts")
    amount, unit = re.match(r"([\d.]+) (\w+)", page.text("#selected")).groups()
    scale = {"ms": info["frequency_hz"] / 1e3, "s": info["frequency_hz"], "MB": 1e6, "GB": 1e9}[unit]
    assert float(amount) * scale == pytest.approx(info["samples"], rel=0.005)


def test_table_sorts_by_a_click_on_a_heading(show, threads):
    page = show(threads, "#tab=functions")
    page.click("#functions [value=total]")
    _, totals = assert_table_agrees(page, threads)
    assert totals[0] == page.selected() and totals == sorted(totals, reverse=True)
    page.click("#functions [value=total]")
    _, totals = assert_table_agrees(page, threads)
    assert totals == sorted(function_weights(threads, "total").values())[:len(totals)]


def test_click_zooms_and_back_undoes_it(show, shop):
    page = show(shop, "#luaOnly=true")
    stacks = shop.stacks("--lua-only")
    row = row_under_phase(stacks)
    under_phase = Counter()
    for stack, count in stacks.items():
        if len(stack) >= row and stack[row - 2].startswith("phase "):
            under_phase[split_label(stack[row - 1])[0]] += count
    widest, second = under_phase.most_common(2)
    across = (widest[1] + second[1] / 2) / stacks.total()
    assert page.hover_box(0.01, row) == widest and page.hover_box(across, row) == second

    page.click_box(across, row)
    assert page.hover_box(0.01, row) == page.hover_box(0.99, row) == second
    assert page.text("#details h2") == second[0]
    page.driver.back()
    page.settle()
    assert page.hover_box(0.01, row) == widest


def test_inverted_graph_starts_from_the_hottest_function(show, shop):
    page = show(shop)
    page.click("#inverted")
    [(label, weight)] = function_weights(shop, "self").most_common(1)
    assert page.hover_box(0.01, 1) == (split_label(label)[0], weight)


def test_lua_only_agrees_with_the_filter(show, shop):
    page = show(shop)
    page.press("2", "l")
    assert_table_agrees(page, shop, "--lua-only")


@pytest.mark.parametrize("typed, pattern", [("nest", "^nest "), ("^(price|label) ", "^(price|label) "),
                                            ("[gc]", r"\[gc\]"), ("nest (", r"nest \("), ("nest$", "^nest "),
                                            (r"app\.lua:23$", "^nest ")])
def test_search_shows_the_matched_share_and_counts_recursion_once(show, shop, typed, pattern):
    page = show(shop)
    page.press("/", typed)
    matched = shop.stacks("--focus", pattern).total()
    assert matched and page.text("#matched") == f"{share(matched, page.selected())} matched"


def test_dragged_range_holds_for_every_view(show, shop):
    page = show(shop)
    with page.dragging_from(0.2):
        page.drag_to(0.6)
    filters = page.range_filters()
    assert float(filters[3]) - float(filters[1]) == pytest.approx(0.4 * shop.info()["seconds"], abs=0.01)
    total = shop.stacks(*filters).total()
    assert 0 < total < shop.info()["samples"] and page.hover_box(0.5, 0) == ("all", total)
    page.press("2")
    assert_table_agrees(page, shop, *filters)
    page.press("3")
    assert_lines_agree(page, shop, *filters)
    page.press(Keys.ESCAPE)
    assert page.selected() == shop.info()["samples"]


def test_thread_state_and_zone_filters_agree_with_report(show, threads):
    page = show(threads, "#tab=functions")
    assert page.texts(".lane") == ["main100", "worker101", "worker102", "worker103"]
    page.click(".lane:nth-child(2)")
    assert_table_agrees(page, threads, "--thread", "101")
    page.click("#legend button:first-child")
    assert_table_agrees(page, threads, "--thread", "101", "--state", "trace")
    page.find("#zone option:nth-child(3)").click()
    page.settle()
    assert_table_agrees(page, threads, "--thread", "101", "--state", "trace", "--zone", "frame")


def test_legend_tells_waiting_from_running(show, shop_wall):
    waiting = shop_wall.stacks("--off-cpu").total()
    assert f"Waiting {share(waiting, shop_wall.info()['samples'])}" in show(shop_wall).texts("#legend button")


def test_keys_lead_from_a_search_to_callers_and_callees(show, shop):
    page = show(shop)
    page.press("/", "^nest", Keys.ENTER, Keys.ESCAPE)
    stacks = shop.stacks()
    assert exact(page.text("#total > :last-child")) == stacks.under("nest")
    assert [share(stacks.under("nest"), stacks.total()), "phase app.lua:35"] in page.rows("#callers .ranked")
    assert [share(stacks.under("nest", "price"), stacks.total()), "price app.lua:5"] in page.rows("#callees .ranked")
    page.press(Keys.UP)
    assert page.text("#details h2") == "phase"
    page.press("s")
    assert page.rows("#line-rows .chosen")[0][-2:] == ["35", "local function phase(seconds, work, argument)"]


def test_stepping_back_through_matches_starts_at_the_last(show, tmp_path):
    crafted = Crafted().sample("step_one", 3).sample("step_two", 2).sample("step_three", 1)
    page = show(crafted.save(tmp_path / "steps"), "#search=step")
    page.press("N")
    assert page.text("#details h2") == "step_three"


def test_a_loop_that_reaches_blacklisted_code_is_not_called_blacklisted(show, tmp_path):
    crafted = Crafted().abort("f (a.lua:1)@2", "blacklisted").sample("f (a.lua:1)")
    [row] = show(crafted.save(tmp_path / "reaches"), "#tab=aborts").rows("#abort-rows .row")
    assert row[4:6] == ["retrying", "reaches blacklisted code"]


def assert_lines_agree(page, capture, *filters):
    expected = {row["line"]: share(row["samples"], page.selected())
                for row in capture.json("report", "--lines", *filters) if row["file"] == "app.lua"}
    shown = {int(row[4] or 0): row[0] for row in page.rows("#line-rows .row")}
    assert any(shown.values()) and shown == {line: expected.get(line, "") for line in shown}


def test_source_shows_the_file_with_the_share_of_each_line(show, shop):
    page = show(shop, "#tab=source")
    assert_lines_agree(page, shop)
    source = shop.path.with_name("app.lua").read_text().split("\n")
    assert all(row[5] == source[int(row[4]) - 1] for row in page.rows("#line-rows .row") if row[4])


def test_changed_source_is_not_shown(show, record_shop):
    capture = record_shop()
    script = capture.path.with_name("app.lua")
    script.write_text("-- one more line\n" + script.read_text())
    page = show(capture, "#tab=source")
    assert "has changed" in page.text("#source-problem") and "local" not in page.text("#line-rows")
    assert_lines_agree(page, capture)


def test_a_trace_leads_to_the_text_that_it_ran_when_a_file_was_reloaded(show, ljprof):
    capture = ljprof.record_lua("""
        local function run(name, deadline)
          local file = io.open("module.lua", "w")
          file:write(("local function %s() repeat for _ = 1, 1e6 do end until os.clock() > %s end %s()")
            :format(name, deadline, name))
          file:close()
          dofile("module.lua")
        end
        run("before", 0.5)
        run("after", 1.5)
    """)
    page = show(capture, "#tab=traces")
    assert "after" in page.rows("#trace-rows .row")[0][-1]
    page.click("#trace-rows [title='module.lua:1']")
    assert "function after" in page.text("#line-rows")


@pytest.mark.parametrize("fragment, filters", [("", []), ("&range=0,600000", ["--to", "0.6"])])
def test_traces_and_aborts_agree_with_report(show, shop, fragment, filters):
    page = show(shop, f"#tab=traces{fragment}")
    whole = page.selected()
    expected = {row["trace"]: share(row["samples"], whole) for row in shop.json("report", "--traces", *filters)
                if row["samples"]}
    shown = {int(re.match(r"#(\d+)", row[4])[1]): row[1] for row in page.rows("#trace-rows .row") if row[1]}
    assert shown and shown == expected
    page.press("5")
    expected = [(share(row["samples"], whole), f"app.lua:{row['line']}")
                for row in shop.json("report", "--aborts", *filters) if row["samples"]]
    assert sorted((row[0], row[2]) for row in page.rows("#abort-rows .row")) == sorted(expected)


def test_findings_are_those_of_report(show, shop):
    findings = shop.json("report", "--findings")
    assert findings and show(shop, "#tab=findings").texts(".finding p") == [row["text"] for row in findings]


def test_address_restores_the_view(show, threads):
    page = show(threads)
    page.click_box(0.01, 17)
    page.press("]", "t", "/", "work_1")
    fragment = page.settled_fragment("search=work_1")
    look = page.driver.execute_script("return document.querySelector('#flame-canvas').toDataURL()")
    texts = page.texts("#selected, #matched, #details")
    page = show(threads, fragment)
    assert page.find("html").get_attribute("data-theme") == "dark"
    assert page.texts("#selected, #matched, #details") == texts
    assert page.driver.execute_script("return document.querySelector('#flame-canvas').toDataURL()") == look


def test_nonsense_in_the_address_is_ignored(show, threads):
    page = show(threads, "#tab=x&range=9,1&shown=a&selected=99999999&file=99999&zoom=x,-4&sort=constructor&zone=77")
    assert page.hover_box(0.5, 0) == ("all", threads.info()["samples"])


def test_hostile_chunk_name_stays_text_in_every_view(show, shop):
    page = show(shop, "#luaOnly=true", ["--focus", "onerror"])
    row = row_under_phase(shop.stacks("--lua-only"))
    page.hover_box(0.5, row)
    assert page.text("#tooltip .place") == f"{HOSTILE}:0"
    page.click_box(0.5, row)
    assert page.text("#details .place") == f"{HOSTILE}:0"
    page.press("s")
    assert page.text("#source-path") == HOSTILE
    page.click(".file:not(.chosen)")
    page.find("#line-rows").send_keys(Keys.HOME)
    wait_until(lambda: "</script><!-- <script> &amp;" in page.text("#line-rows"), "the first line")
    for key in "2456":
        page.press(key)
    assert HOSTILE in page.text("#function-rows")
    assert page.texts("img") == [] and len(page.texts("script")) == 2


def test_request_would_be_noticed(browser, threads):
    page = Page(browser, exported(threads, "page.html"))
    browser.execute_script("document.body.append(Object.assign(new Image(), {src: 'missing.png'}))")
    assert "Content Security Policy" in wait_until(page.complaints, "the refusal")[0]


def test_empty_and_cut_off_profiles_say_so(show, tmp_path):
    page = show(synthetic_capture(tmp_path, "cpu", 0, 1))
    assert "no samples" in page.text("#message") and "too short" in page.text("#warnings")
    capture = synthetic_capture(tmp_path, "cpu", 9000, 10)
    capture.path.write_bytes(capture.path.read_bytes()[:-20])
    page = show(capture)
    assert "cut off" in page.text("#warnings") and page.selected() == capture.info()["samples"]


def test_many_warnings_leave_room_for_the_flame_graph(show, tmp_path):
    empty = [tmp_path / f"empty{number}" for number in range(40)]
    for path in empty:
        path.touch()
    page = show(Crafted().sample("main", 7).save(tmp_path / "whole"), options=empty)
    assert len(page.texts("#warnings p")) == 40 and page.hover_box(0.5, 1) == ("main", 7)
