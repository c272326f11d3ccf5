"""Pictures and videos as a request gives them, and as files that are ready to be decoded."""

import binascii
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal
from unicodedata import normalize

from PIL import Image
from pydantic import BaseModel, BeforeValidator, Field, WithJsonSchema
from pydantic.json_schema import SkipJsonSchema

from . import limits
from .errors import InputError
from .messages import Message, quote
from .views import WHOLE, View, split_page

Source = Path | bytes | Image.Image
# Given a path or an address from a request, says where its bytes are, or refuses it.
Locate = Callable[[str], Path | bytes]
# Text in JSON. Python may also give bytes, a path or a PIL image.
Given = Annotated[Any, WithJsonSchema({"type": ["string", "null"]})]
Count = Annotated[Any, WithJsonSchema({"type": ["integer", "null"], "minimum": 1})]
REGION_SCHEMA = {"type": ["array", "null"], "items": {"type": "number"}, "minItems": 4, "maxItems": 4}


@dataclass(frozen=True)
class MediaItem:
    """A picture or a video that has not been decoded yet. `name` is what messages call it."""

    source: "Source | Frames"
    name: str
    kind: Literal["image", "video"] = "image"
    view: View = WHOLE
    number: int = 1  # its place among the request's media


@dataclass(frozen=True)
class Frames:
    """A video given as pictures."""

    items: tuple[MediaItem, ...]
    fps: float


def is_address(reference: str) -> bool:
    return reference.lower().startswith(("http://", "https://"))


def local_file(reference: str, folder: Path = Path()) -> Path:
    if is_address(reference):
        raise InputError(
            "{address} is an address, and addresses are not fetched. Download the file first.", quote(reference)
        )
    return as_on_disk(folder / reference)


def as_on_disk(path: Path) -> Path:
    """A Mac stores é as e and an accent, and keeps that in copies, while people type it as one character."""
    if str(path).isascii() or os.path.lexists(path):
        return path
    parent, wanted = as_on_disk(path.parent), normalize("NFC", path.name)
    with suppress(OSError, ValueError):
        for sibling in parent.iterdir():
            if sibling.name == path.name or (
                normalize("NFC", sibling.name) == wanted and not (parent / path.name).exists()
            ):
                return sibling
    return path


@dataclass(frozen=True)
class Files:
    """What a request may refer to: paths and addresses, and the parts of a multipart body."""

    locate: Locate = local_file
    parts: Mapping[str, bytes] = field(default_factory=dict)


class FileEntry(BaseModel, frozen=True):
    """One file. A path needs --media-root, and a url --allow-url-host."""

    data: Given = Field(default=None, description="The file in base64, bare or as a data URI")
    data_base64: Given = Field(default=None, description="The official SDK's name for data")
    part: Given = Field(default=None, description="The part of a multipart body that holds the file")
    image: SkipJsonSchema[Any] = None
    path: Given = None
    url: Given = None
    page: Count = Field(default=None, description="Of a PDF or a TIFF, from 1")
    display_name: Given = Field(default=None, description="What warnings and errors call the file")

    def find(self, name: str, files: Files) -> MediaItem:
        """`name` is for one that has no name of its own."""
        named = isinstance(self.display_name, str)
        if named:
            limits.check_text({name: self.display_name})
            name = self.display_name
        for encoded in (self.data, self.data_base64):
            if isinstance(encoded, str):
                return MediaItem(from_base64(encoded, name), name)
        if isinstance(self.part, str):
            if self.part not in files.parts:
                raise InputError("The body has no part {part}, which should hold {name}.", quote(self.part), name)
            return MediaItem(files.parts[self.part], name)
        given = next((one for one in (self.data, self.image, self.path, self.url) if one is not None), None)
        if isinstance(given, bytes | Image.Image):
            return MediaItem(given, name)
        if not isinstance(given, str | os.PathLike):
            raise InputError('Give {name} a "path", "data" in base64, or the "part" of a multipart body.', name)
        reference = os.fspath(given)
        if reference.startswith("data:") and not named:
            return MediaItem(from_base64(reference, name), name)
        file, page = split_page(reference)
        return MediaItem(files.locate(file), name if named else quote(Path(reference).name), view=View(page=page))


def _as_entry(frame: Any) -> Any:
    return frame if isinstance(frame, Mapping | FileEntry) else {"path": frame}


class MediaEntry(FileEntry, frozen=True):
    """A picture, a video's file, or a video as a list of frames."""

    type: Literal["image", "video"]
    frames: list[Annotated[FileEntry, BeforeValidator(_as_entry, json_schema_input_type=FileEntry | str)]] | None = None
    fps: Annotated[Any, WithJsonSchema({"type": ["number", "null"]})] = 1
    region: Annotated[Any, WithJsonSchema(REGION_SCHEMA)] = Field(default=None, description="x, y, width and height")
    tiles: Annotated[Any, WithJsonSchema({"type": ["boolean", "null"]})] = Field(
        default=True, description="false scales a long picture down whole"
    )
    max_tokens: Count = Field(default=None, description="An image budget below the server's")

    def item(self, name: str, files: Files) -> MediaItem:
        try:
            view = View.of(self.region, self.page, self.tiles, self.max_tokens)
        except InputError as error:
            raise InputError("{where}: {error}", name, error) from None
        if self.type == "video" and self.frames is not None:
            return MediaItem(self._frames(self.frames, name, files), name, "video", view)
        found = self.find(name, files)
        if self.type == "video" and isinstance(found.source, Image.Image):
            raise InputError('A video made of pictures lists them under "frames", and {name} is a picture.', found.name)
        return replace(found, kind=self.type, view=replace(view, page=view.page or found.view.page))

    def _frames(self, frames: list[FileEntry], name: str, files: Files) -> Frames:
        if not frames:
            raise InputError('The "frames" of {name} must be a list of at least one picture.', name)
        limits.check_count(len(frames), limits.FRAMES, Message("The video in {name}", name), Message("frames"))
        fps = self.fps or 1
        if not isinstance(fps, int | float) or not 1e-6 < fps < 1e6:
            raise InputError('The "fps" of {name} must be a number above 0, not {fps}.', name, quote(fps))
        items = []
        for number, frame in enumerate(frames, 1):
            found = frame.find(Message("frame {number} of {name}", number, name), files)
            items.append(replace(found, view=View.of(page=frame.page or found.view.page)))
        return Frames(tuple(items), float(fps))


def from_base64(text: str, name: str) -> bytes:
    if text.startswith("data:"):
        text = text.partition(",")[2]
    try:
        return binascii.a2b_base64("".join(text.split()), strict_mode=True)
    except ValueError as error:
        raise InputError("The data of {name} is not base64: {in_english}.", name, str(error).lower()) from None
