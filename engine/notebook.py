"""JevLens in a notebook: one model and one page, however often a cell is run."""

import os
import platform
import secrets
import subprocess
import sys
import threading
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from . import __version__
from .api.engine import Engine
from .page.launch import announcement, running
from .protocol import InputError
from .server.options import ServerOptions
from .server.preflight import check_can_serve

__all__ = ["load", "report", "show", "unload"]

_loaded: list[tuple[dict[str, Any], Engine]] = []  # at most one, with its arguments
_page = ExitStack()
_KAGGLE_PASSWORD = secrets.token_urlsafe(9)  # the same however often the page is shown


def load(model: str | os.PathLike[str] = "auto", **options: Any) -> Engine:
    """`Engine.load`, but the same arguments give the same engine, and others replace it."""
    arguments = {"model": os.fspath(model), **options}
    if not _loaded or _loaded[0][0] != arguments:
        unload()
        _loaded.append((arguments, Engine.load(**arguments)))
        print(_choices_of(_loaded[0][1]))
    return _loaded[0][1]


def _choices_of(engine: Engine) -> str:
    said = f"The model is {engine.model}, on {engine.device} in {engine.dtype}."
    if engine.device == "cpu" and _is_on_kaggle():
        return f"{said} For a GPU, choose Settings → Accelerator, and run all again."
    if engine.device == "cpu" and "COLAB_RELEASE_TAG" in os.environ:
        return f"{said} For a GPU, choose Runtime → Change runtime type → T4 GPU, and run all again."
    return said


def _is_on_kaggle() -> bool:
    return "KAGGLE_KERNEL_RUN_TYPE" in os.environ


def show(
    *,
    share: bool = False,
    password: str | None = None,
    title: str = "JevLens",
    examples: str | os.PathLike[str] | None = None,
) -> None:
    """Show the loaded model's page under the cell, in place of any earlier one.

    `share` also makes a public link. `password` locks the page, with any user name, and is the API's key.
    Kaggle can show a page only through a public link, so there one is always made, by default with a new password.
    `title` is the page's name. `examples` is a folder of pictures, each with a question file of the same stem.
    """
    if not _loaded:
        raise InputError("No model is loaded. Call notebook.load() first.")
    if _is_on_kaggle():
        share, password = True, _KAGGLE_PASSWORD if password is None else password
    in_colab = "COLAB_RELEASE_TAG" in os.environ
    options = ServerOptions(
        share=share,
        api_key=password,
        title=title,
        examples=None if examples is None else Path(examples).expanduser(),
        inline=True,
        private_proxy=in_colab and not share,
    )
    check_can_serve(options)  # a slip leaves the earlier page running
    _page.close()
    server = _page.enter_context(running(_loaded[0][1].local, options))
    threading.Thread(target=server.service.serve, daemon=True).start()
    if share:
        print(announcement(server.share_url))
    if share and password:
        print("Log in with any name and the password", password)


def report(model: str | os.PathLike[str] = "auto") -> None:
    """Run `verify` and `bench`, and print one block to paste into a report. Each loads the model for itself."""
    unload()
    lines = [f"JevLens {__version__}, Python {platform.python_version()}, {platform.platform()}"]
    for command in (["verify"], ["bench", "--rounds", "1", "--baselines", "none"]):
        arguments = [sys.executable, "-m", __package__, *command, "--model", os.fspath(model)]
        done = subprocess.run(arguments, capture_output=True, encoding="utf-8", errors="replace")
        lines += ["", f"$ jevlens {' '.join(command)}", done.stdout.rstrip()]
        if done.returncode:
            lines += [*done.stderr.splitlines()[-15:], f"It exited with {done.returncode}."]
    print("```text", *lines, "```", sep="\n")


def unload() -> None:
    """Stop the page and free the model's memory, even if a variable still holds the engine."""
    _page.close()
    while _loaded:
        _loaded.pop()[1].close()
