"""Starting Gradio's server, which takes private parts of Gradio."""

import inspect
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import gradio as gr
from gradio import http_server, routes
from gradio.exceptions import ServerFailedToStartError

from ..store.drafts import draft_folder


class PatientServer(http_server.Server):
    """Gradio takes a start of over 5 s for a taken port. uvicorn's thread ends if the port really is taken."""

    def run_in_thread(self) -> None:
        try:
            super().run_in_thread()
        except ServerFailedToStartError:
            while not self.started:
                if not self.thread.is_alive():
                    raise
                time.sleep(0.01)


@contextmanager
def own_temporary_folder() -> Iterator[None]:
    """For building and launching a page. Gradio then writes to /tmp/gradio, which may belong to another user.

    It uses that folder later only in routes that we keep closed."""
    usual = routes.DEFAULT_TEMP_DIR
    with draft_folder() as folder:
        routes.DEFAULT_TEMP_DIR = str(folder)
        try:
            yield
        finally:
            routes.DEFAULT_TEMP_DIR = usual


def start_server(page: gr.Blocks, **options: Any) -> None:
    """`page.launch`, however slow the machine is, and with every request's cookies left on it."""
    if "trusted_origins" in inspect.signature(gr.Blocks.launch).parameters:
        # Gradio drops the cookies if Origin is not Host, as behind a proxy. Our gate and logins judge origins instead.
        options["trusted_origins"] = ["*"]
    usual = http_server.Server, http_server.get_space
    # On a Space, Gradio would start a second server, to reload a `demo` that our app does not have.
    http_server.Server, http_server.get_space = PatientServer, lambda: None
    try:
        page.launch(_frontend=False, **options)  # or Gradio would fetch its own page, and give up after 3 s
    finally:
        http_server.Server, http_server.get_space = usual


def can_serve_mcp() -> bool:
    """Whether Gradio's `mcp` extra is installed, as it is on a Space. `jevlens mcp` needs a newer `mcp` than that."""
    try:
        return version("mcp").startswith("1.")
    except PackageNotFoundError:
        return False
