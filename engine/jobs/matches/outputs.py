"""Doing the same to each match. One that is gone or unreadable is named, and the rest go on."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ...media.pdf_gathering import GatheredPdf
from ...media.reading import preview
from ...media.sources import media_item, open_source
from ...protocol import InputError, MediaItem, View, quote
from ...protocol.files import replacing
from ...render.html import data_uri
from ..search.run import Match

GALLERY_SIDE, GALLERY_PICTURES = 360, 1000

log = logging.getLogger("jevlens")


class Shown(NamedTuple):
    """A match in the gallery."""

    name: str
    p: float
    picture: str | None


def for_each_file(matches: Sequence[Match], action: Callable[[Path], None]) -> int:
    """Once for a PDF, however many of its pages match. Returns for how many it was done."""
    done = 0
    for path in dict.fromkeys(match.found.path for match in matches):
        with _going_on(path):
            open_source(Path(path), "it").close()
            action(Path(path))
            done += 1
    return done


def write_pdf(matches: Sequence[Match], path: Path) -> int:
    """In the order of the files and of their pages. Returns how many pages it has; with none, nothing is written."""
    by_file, gathered, count = defaultdict(list), GatheredPdf(), 0
    for match in sorted(matches, key=lambda match: (match.found.path, match.found.page or 0)):
        by_file[match.found.path].append(match)
    for file, own in by_file.items():
        with _going_on(file):
            gathered.add(list(map(_item, own)))
            count += len(own)
    content = gathered.finish()
    if count:
        with replacing(path) as output:
            output.write(content)
    return count


def gallery(matches: Sequence[Match]) -> Iterator[Shown]:
    """Only the best have their picture, so that a browser can open the file."""
    for place, match in enumerate(matches):
        picture = None
        if place < GALLERY_PICTURES:
            with _going_on(match.found.name):
                picture = data_uri(preview(_item(match), GALLERY_SIDE).picture, GALLERY_SIDE)
        yield Shown(match.found.name, match.p, picture)


def _item(match: Match) -> MediaItem:
    return replace(media_item(Path(match.found.path), view=View(page=match.found.page)), name="it")


@contextmanager
def _going_on(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        log.warning("Warning: %s is passed over. %s", quote(name, 200), error)
