"""A result as a file, and the JSON file as a result again."""

import base64
import secrets
from collections.abc import Iterator
from functools import partial

from ...media.decoders import copies
from ...media.images import read_picture
from ...media.reading import preview
from ...media.scrub import pixels_to_keep
from ...protocol import InputError, limits, quote
from ...protocol.attachments import from_base64
from ...protocol.files import read_text
from ...protocol.views import parse_region, with_page
from ...render.html import JPEG_SIDE, data_uri
from ...render.sheet import answer_cells, answer_columns, csv_text, headings, level_columns
from .browser import Browser
from .form import Form
from .saved import SavedResult, read_saved
from .sending import Download
from .shared_copies import Shared, shared_copies
from .uploads import PREVIEW_SIDE, Upload, file_name, incoming

BASE64_BYTES = 3 * 2**18  # a multiple of 3, so that the pieces join


@copies
def as_html(browser: Browser, saved: SavedResult) -> Download:
    pictures = [(one.caption, _readable(one)) for one in browser.pictures(saved.form)]
    return Download([browser.render("document.result", saved.form, saved.results, pictures).encode()])


def as_csv(browser: Browser, saved: SavedResult) -> Download:
    """Return a row for the result, or for each picture of a comparison."""
    questions = {name: answer.question for name, answer in saved.result.answers.items()}
    by_heading = {heading: questions[name] for name, heading in headings(questions).items()}
    state = "state (editor)" if "state" in by_heading else "state"
    rows = [
        {
            **answer_cells(result.answers),
            "file": ", ".join(with_page(one.name, one.page) for one in form.pictures),
            "task": form.used_task,
            "warnings": " ".join(result.warnings),
            "region": _regions(browser, form),
            state: form.state.strip(),
        }
        for form, result in zip(saved.form.parts(), saved.results, strict=True)
    ]
    used = [column for column in ("region", state) if any(row[column] for row in rows)]
    columns = ["file", *answer_columns(questions), "task", "warnings", *level_columns(by_heading), *used]
    return Download([csv_text(columns, rows).encode()])


def _regions(browser: Browser, form: Form) -> str:
    pairs = zip(form.pictures, browser.look_up(form.pictures), strict=True)
    regions = [found.region if isinstance(found, Upload) else file.view.region for file, found in pairs]
    return "; ".join(str(region or "") for region in regions) if any(regions) else ""


@copies
def as_json(browser: Browser, saved: SavedResult) -> Download:
    with shared_copies(saved, browser.pictures(saved.form), browser.service.model.abilities.largest_input) as shared:
        if sum(path.stat().st_size for path in shared.paths) > 0.7 * limits.UPLOAD_BYTES:  # base64 takes 4 bytes for 3
            limit = limits.UPLOAD_BYTES // 2**20
            raise InputError(
                "The JSON would be over {limit} MB, too large to open again. Take the HTML or a link.", limit
            )
        return Download(_json_parts(shared))


def _json_parts(shared: Shared) -> Iterator[bytes]:
    """Yield the JSON in pieces, so that a long video's base64 is never in memory whole."""
    gap = secrets.token_hex(16)
    first, *others = shared.saved.to_json([file.model_copy(update={"data": gap}) for file in shared.files]).split(gap)
    yield first.encode()
    for path, text in zip(shared.paths, others, strict=True):
        with path.open("rb") as file:
            yield from map(base64.b64encode, iter(partial(file.read, BASE64_BYTES), b""))
        yield text.encode()


@copies
def open_json(browser: Browser, upload: Upload) -> SavedResult:
    """Read a result's JSON file. Its pictures become uploads."""
    saved, files = read_saved(read_text(upload.path, limits.UPLOAD_BYTES), quote(upload.name))
    for file in files:
        with incoming(browser.storage, browser.own, file_name(file.name)) as arriving:
            arriving.write(from_base64(file.data or "", quote(file.name)))
            picture = arriving.finish(file.messages(), parse_region(file.cut_from))
        picture.preview()  # which fails unless it can be read
        saved.form.pictures.append(file.as_upload(picture.id, picture.name))
    return saved


def _readable(upload: Upload) -> str:
    """Return a data URI in which a screenshot's text can be read."""
    if upload.item.kind == "video":
        return data_uri(preview(upload.item, PREVIEW_SIDE, upload.frames_seen).picture, PREVIEW_SIDE)
    picture = read_picture(upload.item, pixels_to_keep(upload.item)).frames[0]
    return data_uri(picture, JPEG_SIDE)
