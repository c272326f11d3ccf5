"""The files that a browser has sent, named by their content."""

import base64
import hashlib
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from PIL import Image

from ...media.decoders import decodes
from ...media.images import page_count
from ...media.reading import preview
from ...media.sources import media_item
from ...protocol import WHOLE, InputError, MediaItem, Message, Region, View, limits, quote
from ...protocol.views import parse_region, with_page
from ...render.html import data_uri
from ...store.drafts import draft_folder
from .memo import Memo
from .records import write_record
from .saved import SavedNote
from .storage import RELEASED, BrowserFolder, Storage, id_of

PREVIEW_SIDE, HEADING_SIDE, THUMBNAIL_SIDE = 900, 240, 96


class Preview(NamedTuple):
    uri: str  # which any browser can show
    shape: tuple[int, int]  # of that picture
    full_size: tuple[int, int]
    first_frame: tuple[float, float]
    pages: int


@dataclass(frozen=True)
class Upload:
    name: str  # with its folders, if a folder was dropped
    path: Path
    id: str
    view: View = WHOLE
    notes: tuple[Message, ...] = ()  # about the original, if this is the copy in a link or a saved file
    cut_from: Region | None = None  # the region of that original that it is
    frames_seen: int | None = None  # by the model, if it is a video

    @property
    def region(self) -> Region | None:
        return self.view.region or self.cut_from

    @property
    def item(self) -> MediaItem:
        return replace(media_item(self.path, view=self.view), name=quote(self.title))

    @property
    def title(self) -> str:
        return with_page(self.name, self.view.page)

    @property
    def caption(self) -> str:
        """What answers are about."""
        return Message("{name}, region {region}", self.title, str(self.region)) if self.region else self.title

    @property
    def heading(self) -> tuple[str, str | None]:
        """The caption and the picture above its column in a comparison."""
        return self.caption, self.thumbnail(HEADING_SIDE)

    def preview(self, side: int = PREVIEW_SIDE) -> Preview:
        """Return a preview of the whole picture or page, whatever its region."""
        return _kept_preview(replace(self, id="", view=View(page=self.view.page)), side)

    def thumbnail(self, side: int = THUMBNAIL_SIDE) -> str | None:
        """Return a data URI of its region."""
        with suppress(InputError):
            if self.view.region:
                return _kept_preview(replace(self, id=""), side).uri
            jpeg = base64.b64decode(self.preview().uri.partition(",")[2])  # which spares decoding the original again
            return data_uri(Image.open(io.BytesIO(jpeg)), side)
        return None


@dataclass(frozen=True)
class Gone:
    id: str
    name: str
    cause: Message

    @property
    def caption(self) -> str:
        return self.name

    @property
    def heading(self) -> tuple[str, None]:
        return self.name, None


PREVIEWS: Memo[Preview] = Memo(64 * 2**20, lambda shown: len(shown.uri))


def _kept_preview(upload: Upload, side: int) -> Preview:
    if upload.item.kind != "video":
        upload = replace(upload, frames_seen=None)
    return PREVIEWS.get((upload, side), lambda: _preview(upload, side))


@decodes
def _preview(upload: Upload, side: int) -> Preview:
    picture, full_size, first_frame, _ = preview(upload.item, side, upload.frames_seen)
    return Preview(data_uri(picture, side), picture.size, full_size, first_frame, page_count(upload.item))


def find_upload(own: BrowserFolder, upload_id: str) -> Upload | None:
    record = own.use("uploads", upload_id)
    if record is None:
        return None
    path = own.folder("uploads", upload_id) / "content" / file_name(record["name"])
    notes = tuple(SavedNote(**note).message() for note in record.get("notes", ()))
    cut_from = parse_region(record.get("cut_from"))
    return Upload(record["name"], path, upload_id, notes=notes, cut_from=cut_from) if path.is_file() else None


class Incoming:
    """A file as it arrives. It becomes an upload only when it is whole."""

    def __init__(self, storage: Storage, own: BrowserFolder, name: str, draft: Path) -> None:
        self._storage, self._own, self._name = storage, own, name.replace("\\", "/")[-1000:] or "file"
        self._path = draft / file_name(self._name)
        self._digest, self._size = hashlib.sha256(), 0

    def write(self, chunk: bytes) -> None:
        self._size += len(chunk)
        limits.check_bytes(self._size, limits.UPLOAD_BYTES, quote(self._name))
        self._storage.reserve(self._own, len(chunk))
        with self._path.open("ab") as file:
            file.write(chunk)
        self._digest.update(chunk)

    def finish(
        self, notes: tuple[Message, ...] = (), cut_from: Region | None = None, upload_id: str | None = None
    ) -> Upload:
        self.write(b"")
        upload_id = upload_id or id_of(self._name, self._digest.hexdigest(), *notes, *(cut_from or ()))
        folder = self._own.folder("uploads", upload_id)
        path = folder / "content" / self._path.name
        path.parent.mkdir(parents=True, exist_ok=True)
        self._path.replace(path)
        (folder / RELEASED).unlink(missing_ok=True)
        write_record(
            folder, name=self._name, notes=[SavedNote.of(note).model_dump() for note in notes], cut_from=cut_from
        )
        return Upload(self._name, path, upload_id, notes=notes, cut_from=cut_from)


@contextmanager
def incoming(storage: Storage, own: BrowserFolder, name: str) -> Iterator[Incoming]:
    own.drafts.mkdir(parents=True, exist_ok=True)
    with draft_folder(own.drafts) as draft:
        yield Incoming(storage, own, name, draft)


def file_name(name: str) -> str:
    """Return the end of a stranger's name for a file, as any disk can hold it."""
    short = PurePosixPath(name).name.encode(errors="replace")[-200:].decode(errors="ignore")
    return re.sub(r'[\x00-\x1f<>:"\\|?*]', "_", short).strip(". ") or "file"
