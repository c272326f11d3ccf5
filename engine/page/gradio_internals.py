"""Every use of a private part of Gradio. Nothing public does these."""

from pathlib import Path
from typing import Any

import gradio as gr
from gradio.context import LocalContext
from gradio_client.utils import strip_invalid_filename_characters


def spend_quota_of(call: Any) -> None:
    """So that on ZeroGPU a route of our own uses its caller's GPU time, as an event does."""
    LocalContext.request.set(gr.Request(call))


def expire_as_an_upload(path: Path) -> None:
    """During an event."""
    LocalContext.blocks.get().upload_file_set.add(str(path))


def upload_name(name: str) -> str:
    """What Gradio calls an uploaded file of this name."""
    return strip_invalid_filename_characters(Path(name).name).strip(". ") or "file"
