"""The pictures on the page: chosen, dropped, pasted or photographed, and previewed as the model sees them."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

import gradio as gr

from ..media.preview import preview
from ..media.sources import media_item
from ..protocol import limits
from ..protocol.errors import InputError
from ..protocol.types import MediaItem
from ..render.document import data_uri
from . import uploads
from .language import both, label, visitors_language
from .parts import QUIET, error_html, html

PREVIEW_SIDE = 900
EMPTY = (
    f'<button class="jl-drop"><b>{both("Drop or paste pictures or a video")}</b>'
    f"<small>{both('or click to choose')}</small></button>"
)
LIVE = f'<label><input type="checkbox" role="switch"> {both("Live: keep asking about the newest frame")}</label>'
REMOVE_ON_CLICK = """element.addEventListener("click", (event) => {
  const button = event.target.closest("[data-remove]");
  if (button) trigger("click", { remove: Number(button.dataset.remove) });
});"""


@dataclass(frozen=True)
class Held:
    """The original file, which the engine decodes itself, and a small copy that any browser can show."""

    item: MediaItem
    source: Path
    preview: str

    @classmethod
    def read(cls, path: Path) -> "Held":
        item = media_item(path, "")
        return cls(item, path, data_uri(preview(item, PREVIEW_SIDE), PREVIEW_SIDE))

    @classmethod
    def copy_of(cls, path: Path) -> "Held":
        """One of our own files, put among the uploads so that the visitor can save it."""
        folder = uploads.folder() / "examples"
        if not (folder / path.name).exists():
            folder.mkdir(exist_ok=True)
            shutil.copyfile(path, folder / path.name)
        return cls.read(folder / path.name)

    @property
    def label(self) -> str:
        return self.source.name

    def path(self) -> Path:
        return uploads.still_there(self.source)


class Tray:
    """Lays itself out where it is made. `held` has the visitor's pictures; `show` gives the values of `outputs`."""

    def __init__(self) -> None:
        self.held = gr.State([])
        view = html(EMPTY, elem_id="tray", js_on_load=REMOVE_ON_CLICK)
        with gr.Row(elem_id="tray-buttons"):
            choose = gr.UploadButton(label("Choose…"), file_count="multiple", size="sm", elem_id="choose", min_width=80)
            add = gr.UploadButton(label("Add another…"), file_count="multiple", size="sm", elem_id="add", min_width=80)
            open_camera = gr.Button(label("Camera"), size="sm", min_width=80)
        self.live = html(LIVE, elem_id="live", js_on_load="jevlens.watchLive(element, trigger);")
        camera = gr.Image(
            sources=["webcam"],
            type="filepath",
            image_mode=None,
            webcam_options=gr.WebcamOptions(mirror=False),  # a mirror reverses text
            show_label=False,
            height=330,
            visible=False,
            elem_id="camera",
        )
        self.outputs = [self.held, view]
        camera_open = gr.State(False)
        self.edits = [
            choose.upload(_replace, [self.held, choose], self.outputs, **QUIET),
            add.upload(_add, [self.held, add], self.outputs, **QUIET),
        ]
        for upload in self.edits:
            upload.then(None, js="() => jevlens.uploaded()")
        self.edits += [
            view.click(_remove, self.held, self.outputs, **QUIET),
            camera.input(_photograph, [self.held, camera], [*self.outputs, camera, camera_open], **QUIET),
        ]
        open_camera.click(_toggle_camera, camera_open, [camera, camera_open], **QUIET)


def show(held: Sequence[Held], errors: Sequence[InputError] = ()) -> tuple[list[Held], str]:
    say = visitors_language()
    video = f" ({say('video')})"
    figures = "".join(
        f'<figure><img src="{one.preview}" alt="{escape(one.label)}">'
        f"<figcaption>{i + 1} · {uploads.download_link(one.source)}{video * (one.item.kind == 'video')}</figcaption>"
        f'<button type="button" data-remove="{i}" aria-label="{escape(say("Remove " + one.label))}">×</button></figure>'
        for i, one in enumerate(held)
    )
    pictures = f'<div class="jl-pictures">{figures}</div>' if held else EMPTY
    return list(held), "".join(map(error_html, errors)) + pictures


def _replace(held: list[Held], paths: list[str] | None) -> tuple[list[Held], str]:
    """Files that cannot be read leave the present pictures in place."""
    new, errors = _read(paths or [], 0)
    return show(new or held, errors)


def _add(held: list[Held], paths: list[str] | None) -> tuple[list[Held], str]:
    new, errors = _read(paths or [], len(held))
    return show([*held, *new], errors)


def _remove(held: list[Held], click: gr.EventData) -> tuple[list[Held], str]:
    return show([item for i, item in enumerate(held) if i != click.remove])


def _toggle_camera(is_open: bool) -> tuple[Any, bool]:
    return gr.update(value=None, visible=not is_open), not is_open


def _photograph(held: list[Held], path: str | None) -> tuple[Any, ...]:
    return (*_replace(held, [path]), *_toggle_camera(True)) if path else (gr.skip(),) * 4


def _read(paths: list[str], already: int) -> tuple[list[Held], list[InputError]]:
    held, errors = [], []
    try:
        limits.check_count(already + len(paths), limits.MEDIA_ITEMS, "The request", "media items")
    except InputError as error:
        return [], [error]
    for path in paths:
        try:
            held.append(Held.read(Path(path)))
        except InputError as error:
            errors.append(error)
    return held, errors
