"""The viewer's tests share one browser, and a page of each example."""

import os
import shutil

import pytest

from browser import Browser
from examples import example
from firefox import Firefox
from harness import need, read
from sampling import split_program  # noqa: F401


@pytest.fixture(scope="session")
def browser():
    name = os.environ.get("TEST_BROWSER", "chromium")
    with (Firefox if "firefox" in name else Browser)(need(name)) as started:
        yield started


@pytest.fixture
def page(browser):
    """Whatever a test does, the page logs no error and fetches nothing."""
    browser.errors, browser.requests = [], []
    yield browser
    assert browser.errors == []
    assert len({url.split("#")[0] for url in browser.requests if not url.startswith("data:")}) <= 1


@pytest.fixture(scope="session")
def made_pages():
    return {}


@pytest.fixture
def show(request, page, made_pages, tmp_path_factory):
    """Copies an example's run here, and opens its page, which has been moved away from it."""
    def open_example(kind, part=""):
        example(request, kind)
        if kind not in made_pages:
            read("view", "run", "--no-open")
            made_pages[kind] = shutil.move("run/report.html", tmp_path_factory.mktemp("page"))
        page.open(made_pages[kind], part)

    return open_example
