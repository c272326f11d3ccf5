"""Fixtures for a real Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from .places import unavailable

OWN_ADDRESSES = ("http://127.0.0.1:", "file:", "blob:", "data:")

expect.set_options(timeout=45_000)


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        unavailable("Chromium is not on the PATH")
    camera = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
    loopback_only = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"  # a route would slow every request
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[*camera, "--no-proxy-server", loopback_only])


@pytest.fixture
def visit(browser):
    """Opens an address in a new profile. A test fails if its page threw, or asked any other host for anything."""
    faults, contexts = [], []

    def open_page(url, **options):
        contexts.append(context := browser.new_context(**options))
        context.on("request", lambda request: request.url.startswith(OWN_ADDRESSES) or faults.append(request.url))
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(url)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []
