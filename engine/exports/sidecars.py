"""The files beside a photo that belong to it, and a keyword in its XMP sidecars."""

import os
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from filelock import SoftFileLease

from ..media.metadata.embedded import embedded_metadata
from ..media.metadata.xmp import Xmp
from ..media.signs import PICTURE_SUFFIX, RAW_SUFFIX
from ..media.sources import is_named_as_media
from ..protocol import InputError, quote
from ..protocol.files import replacing, writing_to

XMP = ".xmp"
ENDINGS = (XMP, ".aae", ".pp3", ".dop")  # the others hold the edits of Apple's Photos, RawTherapee and DxO
SAME_ENDINGS = {"jpeg": "jpg", "tiff": "tif"}


def checked_keyword(keyword: str) -> str:
    if not keyword.strip() or not keyword.isprintable():
        raise InputError("{keyword} cannot be a keyword: it is empty, or has a control character.", quote(keyword))
    return keyword.strip()


def folder_lock(folder: Path) -> SoftFileLease:
    """Return a lock among the searches that write into a user's folder, from any machine. It leaves no file behind."""
    return SoftFileLease(folder / ".jevlens.lock", poll_interval=0.01)


class Sidecars:
    """A sidecar is named as `photo.jpg.xmp`, or as `photo.xmp`, which a RAW file and its JPEG could both claim."""

    def __init__(self) -> None:
        self._by_stem = cache(_media_by_stem)  # so that each folder is listed once

    def of(self, photo: Path) -> list[Path]:
        found = (self._one(photo, ending, is_short) for ending in ENDINGS for is_short in (False, True))
        return list(dict.fromkeys(filter(None, found)))

    def add_keyword(self, photo: Path, keyword: str) -> bool:
        """Add it to `photo.jpg.xmp`, and to a `photo.xmp` of this photo, since some programs read only one of them.

        Returns whether the photo did not have it before."""
        embedded = cache(partial(embedded_metadata, photo))
        with writing_to(photo.with_name(photo.name + XMP)):
            if not self._changes(photo, keyword, embedded):
                return False
            with folder_lock(photo.parent):  # and read again, as another search may have tagged it meanwhile
                before = list(self._documents(photo).values())
                if not (before and all(xmp.keywords() for xmp in before)):
                    before.append(embedded())
                had_it = any(xmp.has_keyword(keyword) for xmp in before)
                _write(self._changes(photo, keyword, embedded))
        return not had_it

    def remove_keyword(self, photo: Path, keyword: str) -> None:
        with writing_to(photo.with_name(photo.name + XMP)), folder_lock(photo.parent):
            tagged = {path: xmp for path, xmp in self._documents(photo).items() if xmp.has_keyword(keyword)}
            for xmp in tagged.values():
                xmp.remove_keyword(keyword)
            _write({path: xmp.to_bytes() for path, xmp in tagged.items()})

    def _documents(self, photo: Path) -> dict[Path, Xmp]:
        paths = (self._one(photo, XMP, is_short) for is_short in (False, True))
        return {path: _read(path) for path in paths if path}

    def _changes(self, photo: Path, keyword: str, embedded: Callable[[], Xmp]) -> dict[Path, bytes]:
        """Return the new content of each sidecar that needs one. A new sidecar starts from all that it would hide."""
        own, short = (self._one(photo, XMP, is_short) for is_short in (False, True))
        documents = self._documents(photo)
        before = {path: xmp.to_bytes() for path, xmp in documents.items()}
        for path, xmp in documents.items():
            if not xmp.keywords():  # its first list would hide the file's
                xmp.add_keywords(_read(short).keywords() if short and path != short else ())
                xmp.add_keywords(embedded().keywords())
        if own is None or not own.read_bytes().strip():
            own = own or photo.with_name(photo.name + XMP)
            documents[own] = _read(short) if short else Xmp()
            documents[own].fill_from(embedded())
        for xmp in documents.values():
            xmp.add_keywords([(keyword,)])
        return {path: xmp.to_bytes() for path, xmp in documents.items() if xmp.to_bytes() != before.get(path)}

    def _one(self, photo: Path, ending: str, is_short: bool) -> Path | None:
        start = photo.stem if is_short else photo.name
        spellings = (photo.with_name(start + spelled) for spelled in (ending, ending.upper()))
        found = next(filter(os.path.isfile, spellings), None)
        return found if found and (not is_short or self._is_for(photo, found)) else None

    def _is_for(self, photo: Path, short: Path) -> bool:
        """Whether `photo.xmp` is this file's. Unless it says otherwise, it is the RAW's, or else the picture's."""
        if os.path.isfile(photo.with_name(photo.stem)) and photo.suffix:  # noqa: PTH113 (it is that file's long one)
            return False
        with suppress(InputError):  # tagging reports a damaged one
            for declared in _read(short).values("photoshop:SidecarForExtension") if short.suffix.lower() == XMP else ():
                return _kind(declared) == _kind(photo.suffix)
        twins = self._by_stem(photo.parent).get(photo.stem.casefold(), [])
        return all(_rank(photo) <= _rank(twin) for twin in twins)


def _write(contents: Mapping[Path, bytes]) -> None:
    for sidecar, content in contents.items():
        if sidecar.exists() and not os.access(sidecar, os.W_OK):
            raise InputError("{name} is read-only.", quote(sidecar, 200))
        with replacing(sidecar) as file:
            file.write(content)


def _read(sidecar: Path) -> Xmp:
    with writing_to(sidecar):
        content = sidecar.read_bytes()
    try:
        return Xmp(content) if content.strip() else Xmp()
    except ValueError:
        raise InputError("{name} is damaged or is not XMP, so it is left as it is.", quote(sidecar, 200)) from None


def _media_by_stem(folder: Path) -> dict[str, list[Path]]:
    found = defaultdict(list)
    for path in filter(is_named_as_media, folder.iterdir()):
        found[path.stem.casefold()].append(path)
    return found


def _kind(ending: str) -> str:
    plain = ending.lstrip(".").lower()
    return SAME_ENDINGS.get(plain, plain)


def _rank(file: Path) -> int:
    """Return the rank of a file's claim to a sidecar: a RAW file's comes first, then a picture's, and then a
    video's.
    """
    if RAW_SUFFIX.fullmatch(file.suffix):
        return 0
    return 1 if PICTURE_SUFFIX.fullmatch(file.suffix) else 2
