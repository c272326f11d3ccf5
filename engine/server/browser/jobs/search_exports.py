"""Getting a search's matches out of the page: as downloads, or as copies, links and keywords on the server's disk."""

import re
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Literal

from ....exports.matches import ExportTally, report_html, write_pdf, write_zip
from ....exports.placing import placing
from ....exports.sidecars import checked_keyword
from ....jobs.conditions import Condition
from ....jobs.findings import Findings
from ....media.pictures import Picture
from ....protocol import InputError, Message, joined, quote
from ..sending import CHUNK_BYTES
from .base import FileContent

ZIP, PDF, REPORT = "matches.zip", "matches.pdf", "matches.html"
FILE_NAMES = (ZIP, PDF, REPORT, "batch.csv", "batch.jsonl")
NO_PDF = Message("The PDF was not made.")
FOLDER_NAME = re.compile(r'[^.\s/\\:*?"<>|][^/\\:*?"<>|]{0,79}')

Export = Literal["copies", "links", "keyword"]


def download(name: str, found: Findings, statement: str, language: str) -> FileContent | None:
    if name == ZIP:
        return zipped([match.picture for match in found.matches])
    if name == REPORT:
        return report_html(found, statement, language).encode(errors="backslashreplace")
    if name != PDF:
        return None
    with tempfile.TemporaryDirectory() as folder:
        tally = write_pdf(found.matches, Path(folder, PDF))
        if tally.failed or not tally.done:
            raise InputError(joined([NO_PDF, *tally.warnings[:3]]))
        return Path(folder, PDF).read_bytes()


def zipped(pictures: Sequence[Picture]) -> Iterator[bytes]:
    with tempfile.TemporaryFile() as file:
        write_zip(pictures, file)
        file.seek(0)
        yield from iter(partial(file.read, CHUNK_BYTES), b"")


def export(
    kind: Export, name: str, found: Findings, statement: str, homes: Sequence[Path], data_folder: Path
) -> tuple[Message, ExportTally]:
    """Export as the command does, and return what to say of it. `name` is the keyword, or that of a folder."""
    if kind == "keyword":
        keyword = checked_keyword(name)
        with placing(found, [Condition(statement)], data_folder) as exporter:
            tally = exporter.tag(keyword)
        return Message("Sidecars with the keyword {keyword}: {count:,}.", quote(keyword), tally.done), tally
    folder = _folder_beside(homes, name.strip())
    with placing(found, [Condition(statement)], data_folder) as exporter:
        tally = exporter.place(folder, as_links=kind == "links")
    return Message("Matches in {folder}: {count:,}.", quote(folder, 200), tally.done), tally


def _folder_beside(homes: Sequence[Path], name: str) -> Path:
    """A page may be open to others, so it gives only a name, and cannot write just anywhere."""
    if not (FOLDER_NAME.fullmatch(name) and name.isprintable()):
        raise InputError("Give the folder a plain name, such as dogs. It is made beside the one that you opened.")
    folder = homes[0].resolve().parent / name
    if folder.is_symlink() or any(folder.is_relative_to(home.resolve()) for home in homes):
        raise InputError("{name} is searched itself, or is a link. Give another name.", quote(name))
    return folder
