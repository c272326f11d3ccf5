import pytest
from playwright.sync_api import expect

from tests.support.processes import serving


@pytest.fixture(scope="session")
def server(smolvlm_folder):
    with serving(
        "--model", smolvlm_folder, "--device", "cpu", "--dtype", "float32", "--max-image-tokens", 64
    ) as running:
        yield running


@pytest.fixture
def page(visit, server):
    page = visit(server.url)
    expect(page.locator("#tray .jl-drop")).to_be_visible()
    return page
