"""A result as a file, and the JSON file as a result again."""

import base64
import secrets
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from ...media.decoders import copies
from ...media.images import read_picture
from ...media.scrub import pixels_to_keep, scrubbed
from ...protocol import InputError, limits, quote
from ...protocol.attachments import from_base64
from ...protocol.files import read_text
from ...protocol.views import with_page
from ...render.html import JPEG_SIDE, data_uri
from ...render.sheet import answer_cells, answer_columns, csv_text
from ...store.drafts import draft_folder
from .browser import Browser
from .saved import SavedFile, SavedNote, SavedResult, read_saved
from .sending import Download
from .uploads import Upload, file_name, incoming

BASE64_BYTES = 3 * 2**18  # a multiple of 3, so that the pieces join


@copies
def as_html(browser: Browser, saved: SavedResult) -> Download:
    pictures = [(one.caption, _readable(one)) for one in browser.pictures(saved.form)]
    return Download([browser.render("document.result", saved.form, saved.result, pictures).encode()])


def as_csv(browser: Browser, saved: SavedResult) -> Download:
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
    return Download([csv_text(["file", *columns, "task", *last], [row | last]).encode()])


@copies
def as_json(browser: Browser, saved: SavedResult) -> Download:
    with scrubbed_copies(browser.pictures(saved.form), frame_counts(browser)) as files:
        if sum(path.stat().st_size for path in files) > 0.7 * limits.UPLOAD_BYTES:  # base64 takes 4 bytes for 3
            limit = limits.UPLOAD_BYTES // 2**20
            raise InputError(
                "The JSON would be over {limit} MB, too large to open again. Take the HTML or a link.", limit
            )
        return Download(_json_parts(saved, files))


def _json_parts(saved: SavedResult, files: Mapping[Path, SavedFile]) -> Iterator[bytes]:
    """The JSON in pieces, so that a long video's base64 is never in memory whole."""
    gap = secrets.token_hex(16)
    first, *others = saved.to_json([file.model_copy(update={"data": gap}) for file in files.values()]).split(gap)
    yield first.encode()
    for path, text in zip(files, others, strict=True):
        with path.open("rb") as file:
            yield from map(base64.b64encode, iter(partial(file.read, BASE64_BYTES), b""))
        yield text.encode()


@copies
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
    with draft_folder() as root:
        files = {}
        for number, one in enumerate(pictures):
            (root / str(number)).mkdir()
            path, view, notes = scrubbed(one.item, root / str(number) / file_name(one.name), counts)
            said = list(map(SavedNote.of, (*one.notes, *notes)))
            files[path] = SavedFile(name=path.name, region=view.region, notes=said)
        yield files


def _readable(upload: Upload) -> str:
    """A data URI in which a screenshot's text can be read."""
    if upload.item.kind == "video":
        return upload.preview().uri
    picture = read_picture(upload.item, pixels_to_keep(upload.item)).frames[0]
    return data_uri(picture, JPEG_SIDE)
