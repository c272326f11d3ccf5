"""A result as a file, and the JSON file as a result again."""

import base64
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ...media.scrub import scrubbed
from ...protocol import limits
from ...protocol.attachments import from_base64
from ...protocol.errors import InputError, quote
from ...protocol.files import read_text
from ...render.document import result_document
from ...render.language import Say
from ...render.sheet import answer_cells, answer_columns, csv_text
from .. import uploads
from ..tray import Held
from .saved import File, Saved, read_saved


def as_html(saved: Saved, held: Sequence[Held], say: Say) -> str:
    return result_document(saved.result, saved.task, saved.state, [(one.label, one.preview) for one in held], say)


def as_csv(saved: Saved, held: Sequence[Held], say: Say) -> str:
    answers = saved.result.answers
    row = {"file": ", ".join(one.label for one in held), "task": saved.task.strip(), **answer_cells(answers)}
    columns = answer_columns({name: answer.question for name, answer in answers.items()})
    return csv_text(["file", *columns, "task", "warnings"], [row | {"warnings": " ".join(saved.result.warnings)}])


def as_json(saved: Saved, held: Sequence[Held], say: Say) -> str:
    with scrubbed_copies(held) as copies:
        if sum(copy.stat().st_size for copy in copies) > 0.7 * limits.UPLOAD_BYTES:  # base64 takes 4 bytes for 3
            limit = limits.UPLOAD_BYTES // 2**20
            raise InputError(f"The JSON would be over {limit} MB, too large to open again. Take the HTML or a link.")
        return saved.to_json([File(name=c.name, data=base64.b64encode(c.read_bytes()).decode()) for c in copies])


def open_json(path: Path) -> tuple[Saved, list[Held]]:
    source = quote(path.name)
    saved, files = read_saved(read_text(path, limits.UPLOAD_BYTES), source)
    held = []
    for file in files:
        copy = uploads.new_file(file.name)
        copy.write_bytes(from_base64(file.data or "", f"{quote(file.name)} in {source}"))
        held.append(Held.read(copy))
    return saved, held


@contextmanager
def scrubbed_copies(held: Sequence[Held]) -> Iterator[list[Path]]:
    with tempfile.TemporaryDirectory(prefix="jevlens-") as root:
        yield [scrubbed(one.path(), Path(tempfile.mkdtemp(dir=root))) for one in held]
