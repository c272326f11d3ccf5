"""The server's private temporary folder: what visitors upload, and what the page makes for them to download."""

import os
import secrets
import tempfile
import time
import urllib.parse
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from html import escape
from pathlib import Path

import gradio as gr
from gradio.context import LocalContext
from gradio_client.utils import strip_invalid_filename_characters

from ..protocol import limits
from ..protocol.errors import InputError, quote


@contextmanager
def private_folder() -> Iterator[Path]:
    """Gradio serves all of its temporary folder, which by default every Gradio app on the machine shares."""
    before = os.environ.get("GRADIO_TEMP_DIR")
    if before:
        Path(before).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="jevlens-", dir=before or None, ignore_cleanup_errors=True) as folder:
        os.environ["GRADIO_TEMP_DIR"] = str(uploads := Path(folder).resolve())
        try:
            yield uploads
        finally:
            if before is None:
                del os.environ["GRADIO_TEMP_DIR"]
            else:
                os.environ["GRADIO_TEMP_DIR"] = before


def folder() -> Path:
    return Path(gr.utils.get_upload_folder())


def new_file(name: str, under: str | None = None) -> Path:
    """A place for a file that expires as uploads do. Call it during an event. `name` may be a stranger's."""
    parent = folder() / (under or secrets.token_hex(16))
    parent.mkdir(parents=True, exist_ok=True)
    path = parent / safe_name(name)
    LocalContext.blocks.get().upload_file_set.add(str(path))
    return path


def safe_name(name: str) -> str:
    """As Gradio names an upload."""
    return strip_invalid_filename_characters(Path(name).name).strip(". ") or "file"


def keep(paths: Sequence[Path]) -> None:
    """Start these uploads' time again if it is half over, for a job that takes longer than they last."""
    with suppress(OSError):
        if paths and time.time() - paths[-1].stat().st_mtime > limits.UPLOAD_SECONDS / 2:
            for path in paths:
                os.utime(path)


def still_there(path: Path) -> Path:
    if not path.exists():
        minutes = limits.UPLOAD_SECONDS // 60
        raise InputError(f"Uploads are removed after {minutes} minutes, so {quote(path.name)} is gone. Add it again.")
    return path


def address(path: Path) -> str:
    return "gradio_api/file=" + urllib.parse.quote(str(path))


def download_link(path: Path, attributes: str = "") -> str:
    return f'<a href="{address(path)}" download="{escape(path.name)}" {attributes}>{escape(path.name)}</a>'
