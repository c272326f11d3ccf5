"""A check of a web page, with Playwright and the `jevlens` fixture.

pip install . pytest playwright && playwright install chromium
pytest examples/checkout              # passes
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
    page.get_by_role("button", name="Pay").click()
    jevlens.check(page, yes=["The payment was successful"], no=["The card was declined"], timeout=2)
