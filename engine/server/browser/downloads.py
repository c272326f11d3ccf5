"""A result as a file, and the JSON file as a result again."""

import base64
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ...media.images import is_document, read_picture
from ...media.scrub import scrubbed
from ...protocol import InputError, limits, quote
from ...protocol.attachments import from_base64
from ...protocol.files import read_text
from ...protocol.views import with_page
from ...render.html import JPEG_SIDE, data_uri
from ...render.sheet import answer_cells, answer_columns, csv_text
from .browser import Browser
from .saved import SavedFile, SavedNote, SavedResult, read_saved
from .uploads import Upload, file_name, incoming

READABLE_PIXELS = 16_000_000


def as_html(browser: Browser, saved: SavedResult) -> str:
    pictures = [(one.caption, _readable(one)) for one in browser.pictures(saved.form)]
    return browser.render("document.result", saved.form, saved.result, pictures)


def as_csv(browser: Browser, saved: SavedResult) -> str:
    answers, form = saved.result.answers, saved.form
    row = {
        "file": ", ".join(with_page(one.name, one.page) for one in form.pictures),
        "task": form.task.strip(),
        **answer_cells(answers),
    }
    columns = answer_columns({name: answer.question for name, answer in answers.items()})
    last = {"warnings": " ".join(saved.result.warnings)}
    if any(one.region for one in form.pictures):
        last["region"] = "; ".join(str(one.view.region or "") for one in form.pictures)
    return csv_text(["file", *columns, "task", *last], [row | last])


def as_json(browser: Browser, saved: SavedResult) -> str:
    with scrubbed_copies(browser.pictures(saved.form), frame_counts(browser)) as copies:
        if sum(copy.stat().st_size for copy in copies) > 0.7 * limits.UPLOAD_BYTES:  # base64 takes 4 bytes for 3
            limit = limits.UPLOAD_BYTES // 2**20
            raise InputError(
                "The JSON would be over {limit} MB, too large to open again. Take the HTML or a link.", limit
            )
        for copy, file in copies.items():
            file.data = base64.b64encode(copy.read_bytes()).decode()
        return saved.to_json(list(copies.values()))


def open_json(browser: Browser, upload: Upload) -> SavedResult:
    """Its pictures become uploads."""
    saved, files = read_saved(read_text(upload.path, limits.UPLOAD_BYTES), quote(upload.name))
    for file in files:
        with incoming(browser.storage, browser.own, file_name(file.name)) as arriving:
            arriving.write(from_base64(file.data or "", quote(file.name)))
            picture = arriving.finish(file.messages())
        picture.preview()  # which fails unless it can be read
        saved.form.pictures.append(file.as_upload(picture.id, picture.name))
    return saved


def frame_counts(browser: Browser) -> set[int]:
    """How many frames of a video the model takes, at each image budget that the page offers."""
    most = browser.service.engine.planner.sizer.budget.frames
    return {max(2, most >> halved) for halved in range(most.bit_length())}


@contextmanager
def scrubbed_copies(pictures: Sequence[Upload], counts: Collection[int] = ()) -> Iterator[dict[Path, SavedFile]]:
    with tempfile.TemporaryDirectory(prefix="jevlens-") as root:
        copies = [scrubbed(one.item, Path(tempfile.mkdtemp(dir=root), file_name(one.name)), counts) for one in pictures]
        yield {
            path: SavedFile(name=path.name, region=view.region, notes=list(map(SavedNote.of, (*one.notes, *notes))))
            for one, (path, view, notes) in zip(pictures, copies, strict=True)
        }


def _readable(upload: Upload) -> str:
    """A data URI in which a screenshot's text can be read."""
    if upload.item.kind == "video":
        return upload.preview().uri
    picture = read_picture(upload.item, None if is_document(upload.item) else READABLE_PIXELS).frames[0]
    return data_uri(picture, JPEG_SIDE)
