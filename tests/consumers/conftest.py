"""The captures that are exported, and the browser."""

from pathlib import Path

import pytest

from browser import chromium
from harness import Profiler
from synthetic import synthetic_capture


@pytest.fixture(scope="session")
def browser():
    with chromium() as driver:
        yield driver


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
