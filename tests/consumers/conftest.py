"""The captures that are exported, and the browser."""

from pathlib import Path

import pytest

pytest.register_assert_rewrite("truth")

from browser import Page, chromium, firefox  # noqa: E402
from harness import Profiler  # noqa: E402
from harness.timelines import editor, game  # noqa: E402
from synthetic import synthetic_capture  # noqa: E402
from truth import exported  # noqa: E402


@pytest.fixture(scope="session")
def browser():
    with chromium() as driver:
        yield driver


@pytest.fixture(scope="module")
def firefox_browser():
    with firefox() as driver:
        yield driver


@pytest.fixture
def driver(request):
    """Chromium, unless the test is marked with `in_both_browsers`."""
    return request.getfixturevalue(getattr(request, "param", "browser"))


@pytest.fixture
def show(driver):
    """Opens a capture's page. No test may cause an error there, or a request."""
    pages = []

    def open_page(capture, fragment="", options=()):
        pages.append(Page(driver, exported(capture, "page.html", *options), fragment))
        return pages[-1]

    yield open_page
    assert pages[-1].complaints() == pages[-1].requests() == []


@pytest.fixture(scope="session")
def slow_frames(tmp_path_factory):
    return game().save(tmp_path_factory.mktemp("game") / "game.data")


@pytest.fixture(scope="session")
def stutters(tmp_path_factory):
    return editor().save(tmp_path_factory.mktemp("editor") / "editor.data")


@pytest.fixture(scope="session")
def record_shop(tmp_path_factory):
    """Records shop.lua in a folder of its own."""
    def record(*options):
        source = Path(__file__).with_name("shop.lua").read_text()
        return Profiler(tmp_path_factory.mktemp("shop")).record_lua(source, *options)

    return record


@pytest.fixture(scope="session")
def shop(record_shop):
    return record_shop()


@pytest.fixture(scope="session")
def shop_wall(record_shop):
    return record_shop("--mode", "wall")


@pytest.fixture(scope="session")
def shop_alloc(record_shop):
    return record_shop("--mode", "alloc")


@pytest.fixture(scope="session")
def threads(tmp_path_factory):
    """Four threads, nested zones, and samples that weigh more than one period."""
    return synthetic_capture(tmp_path_factory.mktemp("threads"), "cpu", 4000, 100)


@pytest.fixture(params=["shop", "shop_wall", "shop_alloc", "threads"])
def any_capture(request):
    return request.getfixturevalue(request.param)
