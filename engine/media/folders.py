"""The pictures, documents and videos in a folder."""

import logging
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from ..protocol import InputError, Message, plural, quote
from ..protocol.files import system_reason
from .sources import is_media, is_named_as_media

# Hidden files, and what systems and storage boxes keep beside people's own: thumbnails, bins and snapshots.
# The page's script uses this pattern too.
NOT_THEIRS = re.compile(
    r"\..*|@(eaDir|__thumb|Recycle(\.bin)?|Recently-Snapshot|Transcode|SynoResource|sharebin|tmp|thumbnails?)"
    r"|#(recycle|snapshot)|~snapshot|\$RECYCLE\.BIN|RECYCLE[RD]|System Volume Information|__MACOSX|lost\+found"
    r"|Network Trash Folder|Temporary Items|trashbox|.*\.lrdata|Thumbs\.db|desktop\.ini",
    re.IGNORECASE,
)
# A library of Apple's Photos, iPhoto or Aperture is a folder, in which all but the originals are thumbnails and copies.
APPLE_LIBRARY = re.compile(r"[^/]*\.(photos|(migrated)?(photo|ap))library|iPhoto Library", re.IGNORECASE)
APPLE_ORIGINALS = re.compile(r"originals|masters", re.IGNORECASE)
APPLE_DATABASES = ("database/Photos.sqlite", "database/photos.db", "Database/Library.apdb", "AlbumData.xml")
# The same for the page's script, which looks for this in the path of each dropped file and folder.
APPLE_COPIES = rf"/({APPLE_LIBRARY.pattern})/(?!({APPLE_ORIGINALS.pattern})(/|$))"
# What iCloud Drive, Nextcloud, ownCloud, odrive and Resilio leave in the place of a file that is not downloaded.
PLACEHOLDER = re.compile(r"\.([^.].*)\.icloud|([^.].*)\.(?:nextcloud|owncloud|cloud|rsls[acfiv]?)")

log = logging.getLogger("jevlens")


def media_in(
    root: str,
    unreadable: list[Path] | None = None,
    is_wanted: Callable[[Path], bool] = is_media,
    undownloaded: list[Path] | None = None,
) -> list[Path]:
    """What is left out gets a warning. Folders are added to `unreadable`, and a cloud's files to `undownloaded`."""

    def leave_out(error: OSError) -> None:
        failure = InputError(
            "Cannot read the folder {filename}: {cause}.", quote(error.filename, 200), system_reason(error)
        )
        if Path(error.filename) == Path(root):
            raise failure
        log.warning("Warning: %s It is left out.", failure)
        if unreadable is not None:
            unreadable.append(Path(error.filename))

    entries = list(_files_in(root, leave_out))
    files = [path for path in entries if not PLACEHOLDER.fullmatch(path.name)]
    if in_cloud := list(_only_in_the_cloud(entries)):
        log.warning("Warning: %s The first is %s.", cloud_note(len(in_cloud)), quote(in_cloud[0], 200))
        if undownloaded is not None:
            undownloaded += in_cloud
    media = list(filter(is_wanted, files))
    if others := sum(file.suffix.lower() != ".xmp" for file in files) - len(media):  # sidecars are no surprise
        log.info("Files in %s that are neither pictures nor videos, and are left out: %d", quote(root, 200), others)
    return media


def cloud_note(count: int) -> Message:
    return plural(
        "{count:,} file is only in the cloud, and is left out until you download it.",
        "{count:,} files are only in the cloud, and are left out until you download them.",
        count,
    )


def _only_in_the_cloud(entries: list[Path]) -> Iterator[Path]:
    """The pictures and videos that the placeholders among them stand for."""
    for entry in entries:
        if found := PLACEHOLDER.fullmatch(entry.name):
            path = entry.with_name(found[1] or found[2])
            if is_named_as_media(path) and not path.exists():
                yield path


def _files_in(root: str, unreadable: Callable[[OSError], None]) -> Iterator[Path]:
    """In order, at any depth. Linked folders are followed, but no folder is visited twice."""
    top = Path(root).resolve()
    visited = {top}
    for folder, folders, names in os.walk(root, onerror=unreadable, followlinks=True):
        if _is_apple_library(Path(folder), folders):
            log.info("Of the photo library %s, only the originals are read.", quote(folder, 200))
            folders[:] = filter(APPLE_ORIGINALS.fullmatch, folders)
            names.clear()
        kept = []
        for name in sorted(name for name in folders if not NOT_THEIRS.fullmatch(name)):
            path = Path(folder, name)
            real = path.resolve()
            is_roundabout = path.is_symlink() and (real.is_relative_to(top) or top.is_relative_to(real))
            if real not in visited and not is_roundabout:
                visited.add(real)
                kept.append(name)
        folders[:] = kept
        theirs = (name for name in names if not NOT_THEIRS.fullmatch(name) or PLACEHOLDER.fullmatch(name))
        yield from (Path(folder, name) for name in sorted(theirs))


def _is_apple_library(folder: Path, subfolders: list[str]) -> bool:
    """By its name, or by its database if it was renamed."""
    if APPLE_LIBRARY.fullmatch(folder.resolve().name):
        return True
    has_originals = any(map(APPLE_ORIGINALS.fullmatch, subfolders))
    return has_originals and any(os.path.lexists(folder / database) for database in APPLE_DATABASES)
