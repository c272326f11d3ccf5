"""The pictures on the page: chosen, dropped, pasted or photographed, and previewed as the model sees them."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import gradio as gr

from ..jobs.asking import attempt
from ..media.reading import preview
from ..media.sources import media_item
from ..protocol import InputError, MediaItem, limits
from ..render.html import data_uri, render
from ..render.language import ENGLISH
from . import uploads
from .language import label, language_of
from .parts import QUIET, error_html, html

PREVIEW_SIDE = 900


@dataclass(frozen=True)
class TrayPicture:
    """The original file, which the engine decodes itself, and a small copy that any browser can show."""

    item: MediaItem
    path: Path
    preview: str

    @classmethod
    def read(cls, path: Path) -> "TrayPicture":
        item = media_item(path)
        return cls(item, path, data_uri(preview(item, PREVIEW_SIDE), PREVIEW_SIDE))

    @classmethod
    def copy_of(cls, path: Path) -> "TrayPicture":
        """One of our own files, put among the uploads so that the visitor can save it."""
        folder = uploads.folder() / "examples"
        if not (folder / path.name).exists():
            folder.mkdir(exist_ok=True)
            shutil.copyfile(path, folder / path.name)
        return cls.read(folder / path.name)

    @property
    def name(self) -> str:
        return self.path.name


class Tray:
    """Lays itself out where it is made. `pictures` has the visitor's; `show` gives the values of `outputs`."""

    def __init__(self) -> None:
        self.pictures = gr.State([])
        view = html(render("page.tray", ENGLISH, []), elem_id="tray", js_on_load="jevlens.watchTray(element, trigger);")
        with gr.Row(elem_id="tray-buttons"):
            choose = gr.UploadButton(label("Choose…"), file_count="multiple", size="sm", elem_id="choose", min_width=80)
            add = gr.UploadButton(label("Add another…"), file_count="multiple", size="sm", elem_id="add", min_width=80)
            open_camera = gr.Button(label("Camera"), size="sm", min_width=80)
        switch = render("page.live_switch", ENGLISH)
        self.live = html(switch, elem_id="live", js_on_load="jevlens.watchLive(element, trigger);")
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
        self.outputs = [self.pictures, view]
        camera_open = gr.State(False)
        self.edits = [
            choose.upload(_replace, [self.pictures, choose], self.outputs, **QUIET),
            add.upload(_add, [self.pictures, add], self.outputs, **QUIET),
        ]
        for upload in self.edits:
            upload.then(None, js="() => jevlens.uploaded()")
        self.edits += [
            view.click(_remove, self.pictures, self.outputs, **QUIET),
            camera.input(_photograph, [self.pictures, camera], [*self.outputs, camera, camera_open], **QUIET),
        ]
        open_camera.click(_toggle_camera, camera_open, [camera, camera_open], **QUIET)


def show(
    visitor: gr.Request, pictures: Sequence[TrayPicture], errors: Sequence[InputError] = ()
) -> tuple[list[TrayPicture], str]:
    language = language_of(visitor)
    return list(pictures), "".join(error_html(e, language) for e in errors) + render("page.tray", language, pictures)


def _replace(
    visitor: gr.Request, pictures: list[TrayPicture], paths: list[str] | None
) -> tuple[list[TrayPicture], str]:
    """Files that cannot be read leave the present pictures in place."""
    new, errors = _read(paths or [], 0)
    return show(visitor, new or pictures, errors)


def _add(visitor: gr.Request, pictures: list[TrayPicture], paths: list[str] | None) -> tuple[list[TrayPicture], str]:
    new, errors = _read(paths or [], len(pictures))
    return show(visitor, [*pictures, *new], errors)


def _remove(visitor: gr.Request, pictures: list[TrayPicture], click: gr.EventData) -> tuple[list[TrayPicture], str]:
    return show(visitor, [one for number, one in enumerate(pictures) if number != click.remove])


def _toggle_camera(is_open: bool) -> tuple[Any, bool]:
    return gr.update(value=None, visible=not is_open), not is_open


def _photograph(visitor: gr.Request, pictures: list[TrayPicture], path: str | None) -> tuple[Any, ...]:
    return (*_replace(visitor, pictures, [path]), *_toggle_camera(True)) if path else (gr.skip(),) * 4


def _read(paths: list[str], already: int) -> tuple[list[TrayPicture], list[InputError]]:
    too_many = attempt(partial(limits.check_media_count, already + len(paths)))
    read: list[Any] = [too_many] if too_many else [attempt(partial(TrayPicture.read, Path(path))) for path in paths]
    return [one for one in read if isinstance(one, TrayPicture)], [one for one in read if isinstance(one, InputError)]
