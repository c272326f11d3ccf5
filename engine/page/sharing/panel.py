"""The buttons above the answers: Share, the downloads, and opening a saved result."""

import secrets
import shutil
from collections.abc import Callable, Sequence
from functools import partial
from html import escape
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import gradio as gr

from ...protocol.errors import InputError
from ...render.html import warnings_html
from ...server.links import NO_LINK, Link, Links, cause_of, not_shared
from ...server.options import ServerOptions, is_loopback
from .. import uploads
from ..language import label, visitors_language
from ..parts import QUIET, html, reporting_to
from ..tray import Held
from . import downloads
from .saved import File, Saved, read_saved

FORMATS = {"html": downloads.as_html, "csv": downloads.as_csv, "json": downloads.as_json}
TEMPORARY = "This machine's disk is temporary, so links end when it is reset. Download the result to keep it."
LOCAL = "This address works only on this machine. For others to open it, serve with --share or --host."
WHO_SEES = "Anyone who can open this page and has the link sees the pictures, questions and answers."
PRIVATE = "To delete it from another browser, keep this private link."


class Shown(NamedTuple):
    """The result on the page, and the pictures that it is about."""

    saved: Saved
    held: Sequence[Held]


class SharingPanel:
    """Lays itself out where it is made. Whoever shows a result puts it into `shown`."""

    def __init__(self, options: ServerOptions) -> None:
        self._options, self._links = options, Links(options.data_dir, options.data_mb * 2**20)
        self._links.sweep()
        self.shown = gr.State(None)
        small: dict[str, Any] = {"size": "sm", "scale": 0, "min_width": 0}
        with gr.Row(elem_id="sharing"):
            share = gr.Button(label("Share"), elem_classes="jl-with-result", **small)
            buttons = {kind: gr.Button(kind.upper(), elem_classes="jl-with-result", **small) for kind in FORMATS}
            self._open = gr.UploadButton(label("Open JSON…"), elem_id="open", **small)
        self.notice = html(elem_id="notice", js_on_load="jevlens.watchLinks(element, trigger);")
        download = html(elem_id="download")

        here, from_browser = gr.Textbox(visible=False), "(shown) => [shown, location.origin + location.pathname]"
        share.click(reporting_to(self.notice, self._share), [self.shown, here], self.notice, js=from_browser, **QUIET)
        self.notice.click(reporting_to(self.notice, self._delete), None, self.notice, **QUIET)
        for kind, button in buttons.items():
            button.click(reporting_to(download, partial(_download, kind)), self.shown, download, **QUIET)

    def restores_with(self, page: gr.Blocks, restore: Callable[[Shown], dict[Any, Any]], outputs: list[Any]) -> None:
        """`restore` gives the values of `outputs` for a result that a link or a file has brought."""

        def from_link(visitor: gr.Request) -> Any:
            if (link_id := visitor.query_params.get("link")) is None:
                return gr.skip()
            shown = self._read_link(link_id)
            return restore(shown) | {self.notice: _restored_html(shown, _delete_button(link_id))}

        def from_file(path: str) -> Any:
            shown = Shown(*downloads.open_json(Path(path)))
            return restore(shown) | {self.notice: _restored_html(shown, "")}

        page.load(reporting_to(self.notice, from_link), None, outputs, concurrency_limit=4, **QUIET)
        self._open.upload(reporting_to(self.notice, from_file), self._open, outputs, **QUIET)

    def _share(self, shown: Shown | None, address: str | None) -> str:
        saved, held = _present(shown)
        try:
            with downloads.scrubbed_copies(held) as copies:
                link = self._links.add(saved.to_json([File(name=copy.name) for copy in copies]), copies)
        except OSError as error:
            raise not_shared(cause_of(error)) from error
        warnings = [TEMPORARY] if self._options.disk_is_temporary else []
        warnings += [LOCAL] if is_loopback(urlsplit(address or "").hostname or "") else []
        return _link_html(link, address or "", warnings)

    def _read_link(self, link_id: str) -> Shown:
        text, stored = self._links.get(link_id)
        saved, files = read_saved(text, "The link")
        held = []
        for source, file in zip(stored, files, strict=True):
            # One copy for all visitors. It is replaced whole, so that nobody reads half of it.
            copy = uploads.new_file(file.name, under=f"{link_id}/{source.name}")
            try:
                Path(shutil.copyfile(source, copy.with_name(secrets.token_hex(8)))).replace(copy)
            except FileNotFoundError:
                raise InputError(NO_LINK) from None
            except OSError as error:
                raise InputError(f"The link cannot be opened: {cause_of(error)}.") from error
            held.append(Held.read(copy))
        return Shown(saved, held)

    def _delete(self, click: gr.EventData) -> str:
        link = Link(str(click.link), str(click.key))
        self._links.delete(link)
        shutil.rmtree(uploads.folder() / link.id, ignore_errors=True)
        return f'<p class="jl-notice" role="status">{visitors_language()("The link is deleted.")}</p>'


def _present(shown: Shown | None) -> Shown:
    if shown is None:
        raise InputError("There is no result yet. Press Ask first.")
    return shown


def _download(kind: str, shown: Shown | None) -> str:
    """sharing.js follows a link that has `data-fetch`."""
    path = uploads.new_file(f"jevlens-result.{kind}")
    try:
        path.write_bytes(FORMATS[kind](*_present(shown), visitors_language()).encode())
    except OSError as error:
        raise InputError(f"The file cannot be made: {cause_of(error)}.") from error
    return uploads.download_link(path, "data-fetch hidden")


def _link_html(link: Link, address: str, warnings: list[str]) -> str:
    say, url = visitors_language(), escape(f"{address}?link={link.id}")
    return (
        f'<div class="jl-notice"><div class="jl-link"><input readonly aria-label="{say("Link")}" value="{url}">'
        f'<button type="button" data-copy>{say("Copy")}</button>{_delete_button(link.id, link.key)}</div>'
        f'<p class="jl-summary">{say(WHO_SEES)} <a href="{url}#key={link.key}">{say(PRIVATE)}</a></p>'
        f"{warnings_html(warnings, say)}</div>"
    )


def _restored_html(shown: Shown, button: str) -> str:
    text = visitors_language()(f"A saved result from {shown.saved.result.model}. Edit anything and ask again.")
    return f'<div class="jl-notice jl-link"><span role="status">{escape(text)}</span>{button}</div>'


def _delete_button(link_id: str, key: str = "") -> str:
    """sharing.js keeps the key in the browser, and shows the button to those who have it."""
    text = visitors_language()("Delete this link")
    return f'<button type="button" data-delete="{link_id}" data-key="{key}" hidden>{text}</button>'
