"""How fast the page of a large capture opens and responds, in headless Chromium with no GPU.

    /usr/bin/python3 tests/benchmarks/page.py [SAMPLES [STACKS [FRAMES]]]

The page's own clock takes the times: from the start of navigation, or from an input, to the end of the first
frame that shows the result. "CPU" is the median CPU time of the page's main thread, which a busy machine
changes little. Ends with 1 if the page takes 2 s to open, or an input 100 ms, in the median.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from selenium.webdriver import Keys

TESTS = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(TESTS), str(TESTS / "consumers")]

from browser import Page, chromium  # noqa: E402
from harness import LJPROF, run  # noqa: E402
from synthetic import synthetic_capture  # noqa: E402

OPENINGS = 3
INPUTS = 12
OPEN_LIMIT = 2000
INPUT_LIMIT = 100

# A task that is queued from a frame's callback runs once that frame has been painted.
CLOCK = """
    window.times = [];
    const painted = (since) => requestAnimationFrame(() => setTimeout(() => times.push(performance.now() - since)));
    for (const type of ["pointermove", "click", "keydown"]) addEventListener(type, (event) => painted(event.timeStamp));
    new MutationObserver((_, observer) => {
        if (!document.getElementById("selected")?.textContent) return;
        observer.disconnect();
        painted(0);
    }).observe(document, { childList: true, subtree: true });
"""


def main_thread_time(driver):
    metrics = driver.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
    return 1000 * next(metric["value"] for metric in metrics if metric["name"] == "ThreadTime")


def timed(page, step):
    """The times that the last input of each step takes, and costs. Steps that change nothing are an error."""
    times, costs, looks = [], [], set()
    for index in range(INPUTS):
        before = main_thread_time(page.driver)
        step(index)
        costs.append(main_thread_time(page.driver) - before)
        times.append(page.driver.execute_script("return times.at(-1)"))
        looks.add(page.driver.execute_script("return document.querySelector('#flame-canvas').toDataURL()"))
    assert len(looks) > 1
    return times, costs


def input_times(page):
    yield "hover", timed(page, lambda i: page.hover_box(0.1, i))
    yield "zoom", timed(page, lambda i: page.click_box(0.1, 0 if i % 2 else 17))
    yield "invert", timed(page, lambda i: page.press("i"))
    yield "Lua only", timed(page, lambda i: page.press("l"))
    with page.dragging_from(0.01):
        yield "drag a range", timed(page, lambda i: page.drag_to(0.2 + 0.04 * i))
    if page.texts(".track"):
        page.press(Keys.ESCAPE, Keys.ESCAPE)
        yield "click a frame", timed(page, lambda i: page.click_at("#moments", 0.1 + 0.04 * i, 30))
        yield "next slow one", timed(page, lambda i: page.press("f"))
        yield "all slow ones", timed(page, lambda i: page.press("a"))
    page.press("/", "work_")
    yield "search", timed(page, lambda i: page.press(Keys.BACKSPACE if i % 2 else str(i % 9 + 1)))


def show(name, measured, limit):
    times, costs = measured
    median = statistics.median(times)
    print(f"{name:14}{median:8.0f} ms{max(times):8.0f} ms{statistics.median(costs):8.0f} ms",
          "" if median < limit else f"  over {limit} ms")
    return median < limit


def main(samples="1000000", stacks="50000", frames="1000000"):
    with tempfile.TemporaryDirectory() as folder, chromium() as driver:
        capture = synthetic_capture(Path(folder), "cpu", samples, stacks, frames)
        path = Path(folder, "page.html")
        began = time.monotonic()
        run([LJPROF, "export", "-o", path, capture])
        print(f"{samples} samples, {stacks} stacks, about {frames} frames: {path.stat().st_size / 1e6:.1f} MB,",
              f"written in {time.monotonic() - began:.2f} s\n{'median':>25}{'worst':>11}{'CPU':>11}")

        driver.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": CLOCK})
        driver.execute_cdp_cmd("Performance.enable", {})
        openings, costs = [], []
        for _ in range(OPENINGS):
            page = Page(driver, path)
            costs.append(main_thread_time(driver))
            openings.append(driver.execute_script("return times[0]"))
        passed = [show("open", (openings, costs), OPEN_LIMIT)]
        passed += [show(*row, INPUT_LIMIT) for row in input_times(page)]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
