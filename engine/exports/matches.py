"""Doing the same to each match. One that is gone, has changed or fails is named, and the rest go on."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import IO, NamedTuple
from zipfile import ZipFile

from ..jobs.findings import Findings, Match
from ..media.pictures import Picture, names_apart, on_disk, read_facts
from ..media.reading import preview
from ..protocol import InputError, MediaItem, Message, message_of, quote
from ..protocol.files import replacing
from ..protocol.views import split_page
from ..render.html import data_uri, render
from ..render.language import ENGLISH

GALLERY_SIDE, GALLERY_PICTURES = 360, 1000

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
    taken_back: int = 0
    warnings: list[Message] = field(default_factory=list)

    @contextmanager
    def counting(self, name: str | Path, count: int = 1) -> Iterator[None]:
        try:
            yield
            self.done += count
        except InputError as error:
            self.warn(Message("{name} is passed over. {error}", quote(name, 200), message_of(error)))
            self.failed += count or 1

    def warn(self, warning: Message) -> None:
        log.warning("Warning: %s", warning)
        self.warnings.append(warning)


def write_pdf(matches: Sequence[Match], path: Path) -> ExportTally:
    """Gather the matches into a PDF, in the order of the files and of their pages. With no page, nothing is written."""
    from ..media.pdf_gathering import GatheredPdf  # here, since it imports pikepdf

    by_file, gathered, tally = defaultdict(list), GatheredPdf(), ExportTally()
    for match in sorted(matches, key=lambda match: (match.picture.path, match.picture.page or 0)):
        by_file[match.picture.path].append(match.picture)
    for file, pages in by_file.items():
        with tally.counting(file, len(pages)):
            as_judged(pages[0])
            gathered.add(list(map(_item, pages)))
    if tally.done:
        with replacing(path) as output:
            output.write(gathered.finish())
    return tally


def write_zip(pictures: Sequence[Picture], output: IO[bytes]) -> None:
    """Pack the files as they are, with identical ones once and a PDF whole. A note in it names any that failed."""
    files = list({one.digest or one.path: one for one in pictures}.values())
    names = names_apart([PurePath(split_page(one.name)[0]).name.encode(errors="replace").decode() for one in files])
    tally = ExportTally()
    with ZipFile(output, "w", strict_timestamps=False) as archive:
        for picture, name in zip(files, names, strict=True):
            with tally.counting(picture.name):
                archive.write(as_judged(picture), name)
        if tally.warnings:
            archive.writestr("left out.txt", "\n".join(tally.warnings))


def report_html(found: Findings, title: str, language: str = ENGLISH) -> str:
    """Return a gallery that needs no other file, with the unsure pictures apart."""
    matches, unsure = gallery(found.matches), list(gallery(found.unsure))
    return render("document.matches", language, title, found.summary, found.doubts, matches, unsure)


def gallery(matches: Sequence[Match]) -> Iterator[Shown]:
    """Yield the matches for a gallery. Only the best have their picture, so that a browser can open the file."""
    for place, match in enumerate(matches):
        shown = None
        if place < GALLERY_PICTURES:
            with ExportTally().counting(match.picture.name):
                as_judged(match.picture)
                shown = data_uri(preview(_item(match.picture), GALLERY_SIDE).picture, GALLERY_SIDE)
        yield Shown(match.file, match.p, shown)


def files_of(matches: Sequence[Match]) -> list[Picture]:
    """Return each file once, however many of its pages match."""
    return list({match.picture.path: match.picture for match in matches}.values())


def with_digest(picture: Picture) -> Picture:
    """Return the picture with a digest.

    A table from the page comes without its store, so what its file holds now is all that is known.
    """
    if picture.digest:
        return picture
    facts = read_facts(on_disk(picture.base, picture.path))
    return picture._replace(digest=facts.digest, stamp=facts.stamp)


def path_of(picture: Picture) -> Path:
    """Return its file's path from the current folder, as short as it was given."""
    return Path(picture.path if picture.base == Path.cwd().resolve() else on_disk(picture.base, picture.path))


def as_judged(picture: Picture) -> Path:
    """Return the file's path, if it still holds what the model saw."""
    _item(picture)
    if picture.digest and not picture.is_unchanged():
        raise InputError("It has changed since the model saw it. Search again.")
    return path_of(picture)


def _item(picture: Picture) -> MediaItem:
    return picture.open(name="it")
