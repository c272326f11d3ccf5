"""A result as a file, and the JSON file as a result again."""

import base64
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ...media.images import read_picture
from ...media.scrub import scrubbed
from ...protocol import InputError, limits, quote
from ...protocol.attachments import from_base64
from ...protocol.files import read_text
from ...render.html import data_uri
from ...render.sheet import answer_cells, answer_columns, csv_text
from .browser import Browser
from .form import File
from .saved import SavedFile, SavedResult, read_saved
from .uploads import Upload, file_name, incoming

READABLE_PIXELS, JPEG_SIDE = 16_000_000, 65_500


def as_html(browser: Browser, saved: SavedResult) -> str:
    pictures = [(one.name, _readable(one)) for one in browser.pictures(saved.form)]
    return browser.render("document.result", saved.form, saved.result, pictures)


def as_csv(browser: Browser, saved: SavedResult) -> str:
    answers, form = saved.result.answers, saved.form
    row = {"file": ", ".join(one.name for one in form.pictures), "task": form.task.strip(), **answer_cells(answers)}
    columns = answer_columns({name: answer.question for name, answer in answers.items()})
    return csv_text(["file", *columns, "task", "warnings"], [row | {"warnings": " ".join(saved.result.warnings)}])


def as_json(browser: Browser, saved: SavedResult) -> str:
    with scrubbed_copies(browser.pictures(saved.form)) as copies:
        if sum(copy.stat().st_size for copy in copies) > 0.7 * limits.UPLOAD_BYTES:  # base64 takes 4 bytes for 3
            limit = limits.UPLOAD_BYTES // 2**20
            raise InputError(
                "The JSON would be over {limit} MB, too large to open again. Take the HTML or a link.", limit
            )
        return saved.to_json([SavedFile(name=c.name, data=base64.b64encode(c.read_bytes()).decode()) for c in copies])


def open_json(browser: Browser, upload: Upload) -> SavedResult:
    """Its pictures become uploads, and the file itself is not kept."""
    try:
        saved, files = read_saved(read_text(upload.path, limits.UPLOAD_BYTES), quote(upload.name))
    finally:
        browser.shelf.remove([browser.shelf.folder("uploads", upload.id)])
    for file in files:
        with incoming(browser.store, browser.shelf, file_name(file.name)) as arriving:
            arriving.write(from_base64(file.data or "", quote(file.name)))
            picture = arriving.finish()
        picture.preview()  # which fails unless it can be read
        saved.form.pictures.append(File(id=picture.id, name=picture.name))
    return saved


@contextmanager
def scrubbed_copies(pictures: Sequence[Upload]) -> Iterator[list[Path]]:
    with tempfile.TemporaryDirectory(prefix="jevlens-") as root:
        yield [scrubbed(one.path, Path(tempfile.mkdtemp(dir=root)), file_name(one.name)) for one in pictures]


def _readable(upload: Upload) -> str:
    """A data URI in which a screenshot's text can be read."""
    if upload.item.kind == "video":
        return upload.preview()
    picture = read_picture(upload.item, READABLE_PIXELS).frames[0]
    return data_uri(picture, JPEG_SIDE)
