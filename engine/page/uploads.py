"""The server's private temporary folder: what visitors upload, and what the page makes for them to download."""

import os
import secrets
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from ..protocol import InputError, Message, limits, quote
from .gradio_internals import expire_as_an_upload, upload_name


@contextmanager
def private_folder() -> Iterator[Path]:
    """Gradio serves all of its temporary folder, which by default every Gradio app on the machine shares."""
    before = os.environ.get("GRADIO_TEMP_DIR")
    if before:
        Path(before).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="jevlens-", dir=before or None, ignore_cleanup_errors=True) as folder:
        os.environ["GRADIO_TEMP_DIR"] = str(Path(folder).resolve())
        try:
            yield Path(folder).resolve()
        finally:
            if before is None:
                del os.environ["GRADIO_TEMP_DIR"]
            else:
                os.environ["GRADIO_TEMP_DIR"] = before


def folder() -> Path:
    return Path(os.environ["GRADIO_TEMP_DIR"])


def new_file(name: str, under: str | None = None) -> Path:
    """A place for a file that expires as uploads do. Call it during an event. `name` may be a stranger's."""
    parent = folder() / (under or secrets.token_hex(16))
    parent.mkdir(parents=True, exist_ok=True)
    path = parent / upload_name(name)
    expire_as_an_upload(path)
    return path


def check_job_size(files: Sequence[str]) -> None:
    advice = Message("Use the command for more.")
    limits.check_count(len(files), limits.PAGE_FILES, Message("The job"), Message("files"), advice)


def keep(paths: Sequence[Path]) -> None:
    """Start these uploads' time again if it is half over, for a job that takes longer than they last."""
    with suppress(OSError):
        if paths and time.time() - paths[-1].stat().st_mtime > limits.UPLOAD_SECONDS / 2:
            for path in paths:
                os.utime(path)


def still_there(path: Path) -> Path:
    if not path.exists():
        minutes = limits.UPLOAD_SECONDS // 60
        raise InputError(
            "Uploads are removed after {minutes} minutes, so {name} is gone. Add it again.", minutes, quote(path.name)
        )
    return path
