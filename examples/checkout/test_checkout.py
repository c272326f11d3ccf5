"""A check of a web page, with Playwright and the `jevlens` fixture.

pip install . pytest playwright && playwright install chromium
pytest examples/checkout              # passes
pytest examples/checkout --jevlens-audit    # and finds no statement that cannot fail
BROKEN=1 pytest examples/checkout     # fails, and says where the screenshot is
"""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

SHOP = Path(__file__).with_name("shop.html").as_uri() + ("?broken" if os.environ.get("BROKEN") else "")


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser.new_page(viewport={"width": 640, "height": 480})


def test_paying(page, jevlens):
    page.goto(SHOP)
    before = page.screenshot()
    page.get_by_role("button", name="Pay").click()
    # A small model says yes to "The payment was successful" before the click too, so this names what is seen.
    paid, failed = "A green banner is shown", "A red error message is shown"
    jevlens.check(page, yes=[paid], no=[failed], unlike=[before], timeout=2)
