"""The notebook's three functions. The notebook itself is run in test_install.py."""

import weakref
from unittest import mock

import httpx
import pytest
from gradio import networking

from engine import ModelError, notebook
from engine.page import launch


@pytest.fixture(autouse=True)
def unloaded():
    yield
    notebook.unload()


def test_other_arguments_free_the_model_though_a_variable_and_the_page_hold_it(tiny_folder):
    first = notebook.load(tiny_folder)
    notebook.show()
    weights = weakref.ref(first.local.runner.backend)
    assert notebook.load(tiny_folder, max_image_tokens=64) is not first
    assert weights() is None
    with pytest.raises(ModelError, match="was unloaded"):
        first.ask(questions=["A"])


@pytest.mark.parametrize(
    ("variable", "host"), [("KAGGLE_KERNEL_RUN_TYPE", "x.gradio.live"), ("COLAB_RELEASE_TAG", "proxy")]
)
def test_the_page_answers_by_the_platforms_own_name_while_it_starts(tiny_folder, monkeypatch, variable, host):
    def start_and_fetch(page, **options):
        start_server(page, **options)
        statuses.append(httpx.get(f"http://127.0.0.1:{page.server_port}", headers={"Host": host}).status_code)

    statuses, start_server = [], launch.start_server
    monkeypatch.setenv(variable, "any")
    monkeypatch.setattr(networking, "setup_tunnel", tunnel := mock.Mock(return_value=f"https://{host}"))
    monkeypatch.setattr(networking, "url_ok", lambda url: True)
    monkeypatch.setattr(launch, "start_server", start_and_fetch)
    notebook.load(tiny_folder)
    notebook.show()
    assert (statuses, tunnel.called) == ([200], "KAGGLE" in variable)


@pytest.mark.parametrize("given", [None, "my own"])
def test_on_kaggle_the_public_page_has_a_password_which_is_shown(tiny_folder, monkeypatch, capsys, given):
    monkeypatch.setenv("KAGGLE_KERNEL_RUN_TYPE", "Interactive")
    monkeypatch.setattr(networking, "setup_tunnel", tunnel := mock.Mock(return_value="https://x.gradio.live"))
    monkeypatch.setattr(networking, "url_ok", lambda url: True)
    notebook.load(tiny_folder, device="cpu", dtype="float32")
    notebook.show(password=given)
    said, address = capsys.readouterr().out, f"http://127.0.0.1:{tunnel.call_args.kwargs['local_port']}/v1/models"
    password = said.partition("Log in with any name and the password ")[2].strip()
    assert [httpx.get(address, headers={"X-API-Key": key}).status_code for key in ("", password)] == [401, 200]
    assert password == (given or password)
    assert "The model is tiny, on cpu in float32. For a GPU, choose Settings" in said
