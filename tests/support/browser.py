"""Fixtures for a real Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from .places import unavailable

# The first opens a page in half the time.
PROGRAMS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
OUR_OWN = ("http://127.0.0.1:", "file:", "blob:", "data:")
# Not by intercepting requests, which would slow each one and turn the cache off.
NO_OTHER_HOST = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]

expect.set_options(timeout=45_000)


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, PROGRAMS)), None)
    if path is None:
        unavailable("Chromium is not on the PATH")
    camera = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[*camera, *NO_OTHER_HOST])


@pytest.fixture
def visit(browser):
    """Opens an address in a new profile. A test fails if its page threw, or asked any other host for anything."""
    faults, contexts = [], []

    def open_page(url, **options):
        contexts.append(context := browser.new_context(reduced_motion="reduce", **options))
        context.on("request", lambda request: request.url.startswith(OUR_OWN) or faults.append(request.url))
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(url)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []
