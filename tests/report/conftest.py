"""A real browser, and a lived-in project to show in it."""

import contextlib
import os
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright
from support import browser, sample_project


@pytest.fixture(scope="module")
def chromium():
    if browser.PROGRAM is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("the report's browser tests need Chromium on the PATH")
    with sync_playwright() as playwright, contextlib.closing(browser.launch(playwright)) as launched:
        yield launched


@pytest.fixture
def visit(chromium):
    """Opens a project's report. Whatever a test then does, the page must ask for nothing and complain of nothing."""
    visits = []

    def opened(box, **settings):
        address = Path(box.json("report")["file"]).as_uri()
        page = chromium.new_page(offline=True, **settings)
        requests, complaints = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(str(error)))
        visits.append((page, address, requests, complaints))
        page.goto(address)
        return page

    yield opened
    for page, address, requests, complaints in visits:
        page.close()
        assert (requests, complaints) == ([address], [])


@pytest.fixture
def storefront(home):
    return sample_project.storefront(home)
