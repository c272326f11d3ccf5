import pytest
from playwright.sync_api import expect

from tests.support.engines import fresh
from tests.support.processes import serving
from tests.support.servers import served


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


@pytest.fixture(scope="module")
def lens(loaded_tiny):
    return fresh(loaded_tiny)


@pytest.fixture(scope="module")
def url(lens, tmp_path_factory):
    """Of a server in this process, whose model is `lens`."""
    with served(lens, data_dir=tmp_path_factory.mktemp("data")) as (server, _):
        yield server.url
