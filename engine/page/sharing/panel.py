"""The buttons above the answers: Share, the downloads, and opening a saved result."""

import secrets
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import gradio as gr

from ...protocol import InputError, Message
from ...protocol.addresses import is_loopback
from ...render.html import render
from ...render.language import ENGLISH
from ...server.links import NO_LINK, Link, Links, cause_of, not_shared
from ...server.options import ServerOptions
from .. import uploads
from ..language import label, language_of
from ..parts import QUIET, html, reporting_to
from ..tray import TrayPicture
from . import downloads
from .saved import File, SavedResult, read_saved

FORMATS = {"html": downloads.as_html, "csv": downloads.as_csv, "json": downloads.as_json}


class SharingPanel:
    """Lays itself out where it is made. Whoever shows a result puts it into `saved`."""

    def __init__(self, options: ServerOptions) -> None:
        self._options, self._links = options, Links(options.data_folder, options.max_data_mb * 2**20)
        self._links.sweep()
        self.saved = gr.State(None)
        small: dict[str, Any] = {"size": "sm", "scale": 0, "min_width": 0}
        with gr.Row(elem_id="sharing"):
            share = gr.Button(label("Share"), elem_classes="jl-with-result", **small)
            buttons = {kind: gr.Button(kind.upper(), elem_classes="jl-with-result", **small) for kind in FORMATS}
            self._open = gr.UploadButton(label("Open JSON…"), elem_id="open", **small)
        self.notice = html(elem_id="notice", js_on_load="jevlens.watchLinks(element, trigger);")
        download = html(elem_id="download")

        here, from_browser = gr.Textbox(visible=False), "(saved) => [saved, location.origin + location.pathname]"
        share.click(reporting_to(self.notice, self._share), [self.saved, here], self.notice, js=from_browser, **QUIET)
        self.notice.click(reporting_to(self.notice, self._delete), None, self.notice, **QUIET)
        for kind, button in buttons.items():
            button.click(reporting_to(download, _download), [self.saved, gr.State(kind)], download, **QUIET)

    def restores_with(self, page: gr.Blocks, restore: Callable[..., Sequence[Any]], outputs: list[Any]) -> None:
        """`restore` gives the values of `outputs`, for the visitor and a result that a link or a file has brought."""

        def restored(visitor: gr.Request, saved: SavedResult, link_id: str | None) -> dict[Any, Any]:
            notice = render("page.restored", language_of(visitor), saved.result.model, link_id)
            return dict(zip(outputs, restore(visitor, saved), strict=True)) | {self.notice: notice}

        def from_link(visitor: gr.Request) -> Any:
            link_id = visitor.query_params.get("link")
            return gr.skip() if link_id is None else restored(visitor, self._read_link(link_id), link_id)

        def from_file(visitor: gr.Request, path: str) -> Any:
            return restored(visitor, downloads.open_json(Path(path)), None)

        page.load(reporting_to(self.notice, from_link), None, outputs, concurrency_limit=4, **QUIET)
        self._open.upload(reporting_to(self.notice, from_file), self._open, outputs, **QUIET)

    def _share(self, visitor: gr.Request, saved: SavedResult | None, address: str | None) -> str:
        saved = _present(saved)
        try:
            with downloads.scrubbed_copies(saved.pictures) as copies:
                link = self._links.add(saved.to_json([File(name=copy.name) for copy in copies]), copies)
        except OSError as error:
            raise not_shared(cause_of(error)) from error
        is_local = is_loopback(urlsplit(address or "").hostname or "")
        return render(
            "page.new_link", language_of(visitor), link, address or "", self._options.disk_is_temporary, is_local
        )

    def _read_link(self, link_id: str) -> SavedResult:
        text, stored = self._links.get(link_id)
        saved, files = read_saved(text, Message("The link"))
        pictures = []
        for source, file in zip(stored, files, strict=True):
            # One copy for all visitors. It is replaced whole, so that nobody reads half of it.
            copy = uploads.new_file(file.name, under=f"{link_id}/{source.name}")
            try:
                Path(shutil.copyfile(source, copy.with_name(secrets.token_hex(8)))).replace(copy)
            except FileNotFoundError:
                raise InputError(NO_LINK) from None
            except OSError as error:
                raise InputError("The link cannot be opened: {cause}.", cause_of(error)) from error
            pictures.append(TrayPicture.read(copy))
        return saved._replace(pictures=pictures)

    def _delete(self, visitor: gr.Request, click: gr.EventData) -> str:
        link = Link(str(click.link), str(click.key))
        self._links.delete(link)
        shutil.rmtree(uploads.folder() / link.id, ignore_errors=True)
        return render("page.deleted", language_of(visitor))


def _present(saved: SavedResult | None) -> SavedResult:
    if saved is None:
        raise InputError("There is no result yet. Press Ask first.")
    return saved


def _download(visitor: gr.Request, saved: SavedResult | None, kind: str) -> str:
    path = uploads.new_file(f"jevlens-result.{kind}")
    try:
        path.write_bytes(FORMATS[kind](_present(saved), language_of(visitor)).encode())
    except OSError as error:
        raise InputError("The file cannot be made: {cause}.", cause_of(error)) from error
    return render("page.download", ENGLISH, path, at_once=True)
