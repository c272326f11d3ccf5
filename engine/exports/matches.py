"""Doing the same to each match. One that is gone, has changed or fails is named, and the rest go on."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from ..jobs.findings import Match
from ..media.pictures import Picture, read_facts
from ..media.reading import preview
from ..protocol import InputError, MediaItem, quote
from ..protocol.files import replacing, writing_to
from ..render.html import data_uri
from .copies import Destination, are_same, sidecar_beside
from .sidecars import Sidecars

GALLERY_SIDE, GALLERY_PICTURES = 360, 1000
OTHER_SIDECAR = "Warning: %s was not taken along, since the same picture is there as %s with another sidecar."

log = logging.getLogger("jevlens")


class Shown(NamedTuple):
    """A match in the gallery."""

    name: str
    p: float
    picture: str | None


@dataclass
class ExportTally:
    done: int = 0
    failed: int = 0
    placed: list[Path] = field(default_factory=list)  # the copies or links

    @contextmanager
    def counting(self, name: str | Path, count: int = 1) -> Iterator[None]:
        try:
            yield
            self.done += count
        except InputError as error:
            log.warning("Warning: %s is passed over. %s", quote(name, 200), error)
            self.failed += count


def place_files(matches: Sequence[Match], folder: Path, as_links: bool) -> ExportTally:
    """Copy or link the matches.

    Identical files are placed once, from the one whose sidecars say most. A PDF is placed whole.
    """
    destination, sidecars, tally = Destination(folder, as_links), Sidecars(), ExportTally()
    identical: dict[str | None, list[Picture]] = defaultdict(list)
    for picture in map(_with_digest, _files(matches)):
        identical[picture.digest or picture.path].append(picture)
    for files in identical.values():
        with tally.counting(files[0].path), writing_to(folder):
            judged = [one for one in files if one.is_unchanged()] or files
            picture = max(judged, key=lambda one: sum(path.stat().st_size for path in sidecars.of(Path(one.path))))
            file = _as_judged(picture)
            tally.placed.append(destination.place(file, picture.digest, sidecars.of(file)))
            for one in judged:
                _name_sidecars_left(Path(one.path), tally.placed[-1], sidecars)
    return tally


def tag_files(matches: Sequence[Match], keyword: str, placed: Sequence[Path] = ()) -> ExportTally:
    """Add a keyword to the matches' sidecars.

    `placed` are their copies and links, which get the keyword too, and count only if that fails.
    """
    sidecars, tally = Sidecars(), ExportTally()
    for picture in _files(matches):
        with tally.counting(picture.path):
            sidecars.add_keyword(_as_judged(picture), keyword)
    originals = tally.done
    for copy in placed:
        with tally.counting(copy):
            sidecars.add_keyword(copy, keyword)
    return replace(tally, done=originals)


def write_pdf(matches: Sequence[Match], path: Path) -> ExportTally:
    """Gather the matches into a PDF, in the order of the files and of their pages. With no page, nothing is written."""
    from ..media.pdf_gathering import GatheredPdf  # here, since it imports pikepdf

    by_file, gathered, tally = defaultdict(list), GatheredPdf(), ExportTally()
    for match in sorted(matches, key=lambda match: (match.picture.path, match.picture.page or 0)):
        by_file[match.picture.path].append(match.picture)
    for file, pages in by_file.items():
        with tally.counting(file, len(pages)):
            _as_judged(pages[0])
            gathered.add(list(map(_item, pages)))
    if tally.done:
        with replacing(path) as output:
            output.write(gathered.finish())
    return tally


def gallery(matches: Sequence[Match]) -> Iterator[Shown]:
    """Yield the matches for a gallery. Only the best have their picture, so that a browser can open the file."""
    for place, match in enumerate(matches):
        shown = None
        if place < GALLERY_PICTURES:
            with ExportTally().counting(match.picture.name):
                _as_judged(match.picture)
                shown = data_uri(preview(_item(match.picture), GALLERY_SIDE).picture, GALLERY_SIDE)
        yield Shown(match.file, match.p, shown)


def _name_sidecars_left(file: Path, copy: Path, sidecars: Sidecars) -> None:
    for sidecar in sidecars.of(file):
        if not are_same(sidecar, sidecar_beside(copy, file, sidecar)):
            log.warning(OTHER_SIDECAR, quote(sidecar, 200), quote(copy, 200))


def _files(matches: Sequence[Match]) -> list[Picture]:
    """Return each file once, however many of its pages match."""
    return list({match.picture.path: match.picture for match in matches}.values())


def _with_digest(picture: Picture) -> Picture:
    """Return the picture with a digest.

    A table from the page comes without its store, so what its file holds now is all that is known.
    """
    if picture.digest:
        return picture
    facts = read_facts(picture.path)
    return picture._replace(digest=facts.digest, stamp=facts.stamp)


def _as_judged(picture: Picture) -> Path:
    """Return the file's path, if it still holds what the model saw."""
    _item(picture)
    if picture.digest and not picture.is_unchanged():
        raise InputError("It has changed since the model saw it. Search again.")
    return Path(picture.path)


def _item(picture: Picture) -> MediaItem:
    return picture.open(name="it")
