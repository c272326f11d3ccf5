"""A result as a file, and the JSON file as a result again."""

import base64
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ...media.scrub import scrubbed
from ...protocol import InputError, limits, quote
from ...protocol.attachments import from_base64
from ...protocol.files import read_text
from ...render.html import render
from ...render.sheet import answer_cells, answer_columns, csv_text
from .. import uploads
from ..tray import TrayPicture
from .saved import File, SavedResult, read_saved


def as_html(saved: SavedResult, language: str) -> str:
    return render("document.result", language, saved, saved.pictures)


def as_csv(saved: SavedResult, language: str) -> str:
    answers = saved.result.answers
    row = {"file": ", ".join(one.name for one in saved.pictures), "task": saved.task.strip(), **answer_cells(answers)}
    columns = answer_columns({name: answer.question for name, answer in answers.items()})
    return csv_text(["file", *columns, "task", "warnings"], [row | {"warnings": " ".join(saved.result.warnings)}])


def as_json(saved: SavedResult, language: str) -> str:
    with scrubbed_copies(saved.pictures) as copies:
        if sum(copy.stat().st_size for copy in copies) > 0.7 * limits.UPLOAD_BYTES:  # base64 takes 4 bytes for 3
            limit = limits.UPLOAD_BYTES // 2**20
            raise InputError(
                "The JSON would be over {limit} MB, too large to open again. Take the HTML or a link.", limit
            )
        return saved.to_json([File(name=c.name, data=base64.b64encode(c.read_bytes()).decode()) for c in copies])


def open_json(path: Path) -> SavedResult:
    source = quote(path.name)
    saved, files = read_saved(read_text(path, limits.UPLOAD_BYTES), source)
    pictures = []
    for file in files:
        copy = uploads.new_file(file.name)
        copy.write_bytes(from_base64(file.data or "", quote(file.name)))
        pictures.append(TrayPicture.read(copy))
    return saved._replace(pictures=pictures)


@contextmanager
def scrubbed_copies(pictures: Sequence[TrayPicture]) -> Iterator[list[Path]]:
    with tempfile.TemporaryDirectory(prefix="jevlens-") as root:
        yield [scrubbed(uploads.still_there(one.path), Path(tempfile.mkdtemp(dir=root))) for one in pictures]
