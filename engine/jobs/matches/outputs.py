"""Doing the same to each match. One that is gone, has changed or fails is named, and the rest go on."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from ...media.reading import preview
from ...media.sources import media_item, open_source
from ...protocol import InputError, MediaItem, View, quote
from ...protocol.files import replacing, writing_to
from ...render.html import data_uri
from ..batch.files import Found, has_content, read_facts
from ..search.run import Match
from .placing import Destination, are_same, sidecar_beside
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
class Tally:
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


def place_files(matches: Sequence[Match], folder: Path, as_links: bool) -> Tally:
    """Identical files are placed once, from the one whose sidecars say most. A PDF is placed whole."""
    destination, sidecars, tally = Destination(folder, as_links), Sidecars(), Tally()
    identical: dict[str | None, list[Found]] = defaultdict(list)
    for found in map(_with_digest, _files(matches)):
        identical[found.digest or found.path].append(found)
    for files in identical.values():
        with tally.counting(files[0].path), writing_to(folder):
            judged = [one for one in files if has_content(one.path, one.digest, one.stamp)] or files
            found = max(judged, key=lambda one: sum(path.stat().st_size for path in sidecars.of(Path(one.path))))
            file = _as_judged(found)
            tally.placed.append(destination.place(file, found.digest, sidecars.of(file)))
            for one in judged:
                _name_sidecars_left(Path(one.path), tally.placed[-1], sidecars)
    return tally


def tag_files(matches: Sequence[Match], keyword: str, placed: Sequence[Path] = ()) -> Tally:
    """`placed` are their copies and links, which get the keyword too, and count only if that fails."""
    sidecars, tally = Sidecars(), Tally()
    for found in _files(matches):
        with tally.counting(found.path):
            sidecars.add_keyword(_as_judged(found), keyword)
    originals = tally.done
    for copy in placed:
        with tally.counting(copy):
            sidecars.add_keyword(copy, keyword)
    return replace(tally, done=originals)


def write_pdf(matches: Sequence[Match], path: Path) -> Tally:
    """In the order of the files and of their pages. With no page, nothing is written."""
    from ...media.pdf_gathering import GatheredPdf  # here, since it imports pikepdf

    by_file, gathered, tally = defaultdict(list), GatheredPdf(), Tally()
    for match in sorted(matches, key=lambda match: (match.found.path, match.found.page or 0)):
        by_file[match.found.path].append(match.found)
    for file, pages in by_file.items():
        with tally.counting(file, len(pages)):
            _as_judged(pages[0])
            gathered.add(list(map(_item, pages)))
    if tally.done:
        with replacing(path) as output:
            output.write(gathered.finish())
    return tally


def gallery(matches: Sequence[Match]) -> Iterator[Shown]:
    """Only the best have their picture, so that a browser can open the file."""
    for place, match in enumerate(matches):
        picture = None
        if place < GALLERY_PICTURES:
            with Tally().counting(match.found.name):
                _as_judged(match.found)
                picture = data_uri(preview(_item(match.found), GALLERY_SIDE).picture, GALLERY_SIDE)
        yield Shown(match.found.name, match.p, picture)


def _name_sidecars_left(file: Path, copy: Path, sidecars: Sidecars) -> None:
    for sidecar in sidecars.of(file):
        if not are_same(sidecar, sidecar_beside(copy, file, sidecar)):
            log.warning(OTHER_SIDECAR, quote(sidecar, 200), quote(copy, 200))


def _files(matches: Sequence[Match]) -> list[Found]:
    """Each once, however many of its pages match."""
    return list({match.found.path: match.found for match in matches}.values())


def _with_digest(found: Found) -> Found:
    """A table from the page comes without its store, so what its file holds now is all that is known."""
    if found.digest:
        return found
    facts = read_facts(found.path)
    return found._replace(digest=facts.digest, stamp=facts.stamp)


def _as_judged(found: Found) -> Path:
    """The file's path, if it still holds what the model saw."""
    open_source(Path(found.path), "it").close()
    if found.digest and not has_content(found.path, found.digest, found.stamp):
        raise InputError("It has changed since the model saw it. Search again.")
    return Path(found.path)


def _item(found: Found) -> MediaItem:
    return replace(media_item(Path(found.path), view=View(page=found.page)), name="it")
