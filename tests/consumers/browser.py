"""Headless Chromium and Firefox, and ljprof's page as a user handles it."""

import contextlib
import json
import os
import re
import shutil
from urllib.parse import parse_qs

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.firefox.service import Service as FirefoxService

from harness import BUILD, needs_conda, wait_until

ROW_HEIGHT = 20
QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage",
         "--host-resolver-rules=MAP * ~NOTFOUND"]

in_both_browsers = pytest.mark.parametrize("driver", ["browser", "firefox_browser"], ids=["chromium", "firefox"],
                                           indirect=True)


def installed(program):
    path = shutil.which(program)
    assert path, f"{program} is not on PATH: scripts/test installs it"
    return path


@contextlib.contextmanager
def chromium(width=1366, height=768):
    options = webdriver.ChromeOptions()
    options.binary_location = installed("chromium")
    for argument in ["--headless", *QUIET, *(["--no-sandbox"] if os.geteuid() == 0 else [])]:
        options.add_argument(argument)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(service=Service(installed("chromedriver")), options=options) as driver:
        resize(driver, width, height)
        yield driver


@contextlib.contextmanager
def firefox(width=1366, height=768):
    needs_conda("geckodriver")
    options = webdriver.FirefoxOptions()
    options.binary_location = installed("firefox-esr")
    options.add_argument("-headless")
    options.set_preference("network.dns.disabled", True)
    service = FirefoxService(installed(BUILD / "geckodriver" / "bin" / "geckodriver"), log_path=os.devnull)
    with webdriver.Firefox(service=service, options=options) as driver:
        resize(driver, width, height)
        yield driver


def is_chromium(driver):
    return isinstance(driver, webdriver.Chrome)


def resize(driver, width=1366, height=768):
    """Sets the size of the page, which is less than that of its window."""
    if is_chromium(driver):
        driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride",
                               {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})
    else:
        across, down = driver.execute_script("return [outerWidth - innerWidth, outerHeight - innerHeight]")
        driver.set_window_size(width + across, height + down)


# Firefox's driver has no logs.
LISTEN = """window.complaints = [];
    addEventListener("error", (event) => complaints.push(event.message));
    addEventListener("securitypolicyviolation", (event) => complaints.push(event.blockedURI));"""


class Document:
    """A file that is open in the browser."""

    def __init__(self, driver, path, fragment=""):
        self.driver = driver
        self.address = path.as_uri()
        driver.get("about:blank")
        if is_chromium(driver):
            driver.get_log("browser")
            driver.get_log("performance")
        driver.get(self.address + fragment)
        driver.execute_script(LISTEN)

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        return self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map((found) => found.textContent)", selector)

    def text(self, selector):
        [text] = self.texts(selector)
        return text

    def rows(self, selector):
        """The texts of each match's children."""
        return self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])]"
            ".map((row) => [...row.children].map((cell) => cell.textContent))", selector)

    def settle(self):
        """Waits until the page has drawn, and its animations have ended."""
        self.driver.execute_async_script("""
            const done = arguments[0];
            const drawn = () => requestAnimationFrame(() => requestAnimationFrame(done));
            requestAnimationFrame(() => setTimeout(drawn, 170));""")

    def act(self, describe):
        actions = webdriver.ActionChains(self.driver, duration=0)
        describe(actions)
        actions.perform()
        self.settle()

    def click(self, selector):
        self.act(lambda actions: actions.click(self.find(selector)))

    def press(self, *keys):
        self.act(lambda actions: actions.send_keys(*keys))

    def back(self):
        self.driver.back()
        self.settle()

    def focused(self):
        return self.driver.execute_script("return document.activeElement.closest('.row, .file')?.textContent")

    def complaints(self):
        """Uncaught errors, and whatever the page's own policy refused to load."""
        if not is_chromium(self.driver):
            return self.driver.execute_script("return window.complaints")
        return [entry["message"] for entry in self.driver.get_log("browser")]

    def requests(self):
        """What has been asked for, other than the file itself."""
        if not is_chromium(self.driver):
            return self.driver.execute_script("return performance.getEntriesByType('resource').map((got) => got.name)")
        events = (json.loads(entry["message"])["message"] for entry in self.driver.get_log("performance"))
        urls = [event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"]
        assert self.address in urls, "the log of requests does not work"
        return [url for url in urls if url != self.address and not url.startswith("data:")]


def exact(text):
    """The count in "1.20 s · 1,200 samples"."""
    return int(re.search(r"([\d,]+) (sample|byte)", text)[1].replace(",", ""))


class Page(Document):
    def __init__(self, driver, path, fragment=""):
        super().__init__(driver, path, fragment)
        wait_until(lambda: not self.text("#message").startswith("Loading"), "the page")
        self.settle()

    def mouse(self, event, selector, across, down, held=False):
        """Acts with the left button `across` an element's width, and `down` pixels into it."""
        box = self.find(selector).rect
        x, y = box["x"] + across * box["width"], box["y"] + down
        if not is_chromium(self.driver):
            actions = webdriver.ActionChains(self.driver, duration=0)
            pointer = actions.w3c_actions.pointer_action.move_to_location(int(x), int(y))
            {"Pressed": pointer.pointer_down, "Released": pointer.pointer_up, "Moved": lambda: None}[event]()
            actions.perform()
            return
        self.driver.execute_cdp_cmd("Input.dispatchMouseEvent", {
            "type": f"mouse{event}", "x": x, "y": y,
            "button": "left" if held or event != "Moved" else "none", "buttons": int(held), "clickCount": 1})

    def hover_box(self, across, row):
        """Returns the name and the weight of the flame graph's box there, or None."""
        self.mouse("Moved", "#flame-canvas", across, (row + 0.5) * ROW_HEIGHT)
        self.settle()
        if not self.find("#tooltip").is_displayed():
            return None
        return self.text("#tooltip .name"), exact(self.text("#tooltip .figures > :nth-child(4)"))

    def click_at(self, selector, across, down):
        for event in "Pressed", "Released":
            self.mouse(event, selector, across, down)
        self.settle()

    def click_box(self, across, row):
        self.click_at("#flame-canvas", across, (row + 0.5) * ROW_HEIGHT)

    def drag_to(self, across):
        self.mouse("Moved", "#tracks", across, 10, held=True)
        self.settle()

    @contextlib.contextmanager
    def dragging_from(self, across):
        self.mouse("Pressed", "#tracks", across, 10, held=True)
        yield
        self.mouse("Released", "#tracks", across, 10)
        self.settle()

    def selected(self):
        return exact(self.text("#selected"))

    def settled_fragment(self, wanted):
        """The address follows the view a moment later."""
        wait_until(lambda: wanted in self.driver.current_url, f"{wanted} in the address")
        return "#" + self.driver.current_url.partition("#")[2]

    def range_filters(self):
        """The selected range, as options of `report`."""
        [times] = parse_qs(self.settled_fragment("range=")[1:])["range"]
        start, end = (int(time) / 1e6 for time in times.split(","))
        return "--from", f"{start:.6f}", "--to", f"{end:.6f}"

    def badge(self, tab):
        return "".join(self.texts(f"#tab-{tab} .badge"))

    def tab(self):
        return self.find("[role=tab][aria-selected=true]").get_attribute("id").removeprefix("tab-")

    def cut_off(self, selector):
        """The texts of the matches that cannot be seen whole."""
        return self.driver.execute_script("""
            return [...document.querySelectorAll(arguments[0])].filter((found) => {
                const range = document.createRange();
                range.selectNodeContents(found);
                const text = range.getBoundingClientRect();
                for (let outer = found; outer; outer = outer.parentElement) {
                    const box = outer.getBoundingClientRect();
                    const clips = getComputedStyle(outer).overflowX !== "visible" || outer === document.body;
                    if (clips && (text.left < box.left - 1 || text.right > box.right + 1)) return true;
                }
            }).map((found) => found.textContent)""", selector)
