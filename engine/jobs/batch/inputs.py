"""What a batch asks: files, the media in folders, and the lines of request files."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ...media.folders import media_in
from ...media.images import is_document, page_count
from ...media.sources import media_item
from ...protocol import InputError, Message, Pages, Request, limits, parse_request, quote
from ...protocol.attachments import Files, as_on_disk, local_file
from ...protocol.files import JSON_LINES, parse_json, read_lines
from ...protocol.request import with_view
from ...protocol.syntax import named_questions
from ...protocol.views import split_page, with_page
from ...render.sheet import headings, with_confidences
from ..asking import Asked, Build

log = logging.getLogger("jevlens")


@dataclass(frozen=True)
class Inputs:
    """Only names are held. A file is opened, and a line is parsed, when its turn comes."""

    asked: Asked
    files: Sequence[str]
    lists: Sequence[Path]
    ids: Sequence[str]  # of the lists' lines
    headings: Sequence[str]

    @classmethod
    def gather(cls, given: Sequence[str], asked: Asked, pages: Pages | None = None) -> "Inputs":
        for name in given:
            if not os.path.lexists(as_on_disk(Path(split_page(name)[0]))):
                raise InputError("There is no file or folder {name}.", quote(name, 200))
        lists = list(dict.fromkeys(Path(name) for name in given if name.lower().endswith(JSON_LINES)))
        found = (file for name in given if Path(name) not in lists for file in _files(name))
        files = list({os.path.abspath(file): file for file in found}.values())  # noqa: PTH100 (links keep their names)
        files = [with_page(file, page) for file in files for page in pages_of(file, pages)]
        files = list(dict.fromkeys(files))
        if files:
            asked.check()
        elif asked.task and lists:
            raise InputError("Each request in a JSON Lines file has its own state, so leave out the task.")
        ids: dict[str, None] = {}
        columns = dict.fromkeys(headings(asked.questions).values())
        for path in lists:
            for name, line in _lines(path):
                if name in ids:
                    raise InputError("Two requests have the id {name}. Each row needs its own.", quote(name))
                ids[name] = None
                if len(columns) <= limits.QUESTIONS:
                    columns |= dict.fromkeys(_headings_of(line))
        if not files and not ids:
            raise InputError("There are no pictures, videos or requests in {given}.", quote(", ".join(given), 200))
        return cls(asked, files, lists, list(ids), list(columns))

    def columns(self) -> list[str]:
        things, advice = Message("or more different questions"), Message("Write it as .jsonl.")
        limits.check_count(len(self.headings), limits.QUESTIONS, Message("The batch"), things, advice)
        return batch_columns(self.headings, self.asked.task)

    def entries(self, name_of: Callable[[str], str]) -> Iterator[tuple[str, Build]]:
        for file in self.files:
            yield name_of(file), partial(self.asked.about_file, Path(file))
        for path in self.lists:
            for name, line in _lines(path):
                yield name, partial(self._request, line, path.parent)

    def _request(self, line: Any, folder: Path) -> Request:
        if isinstance(line, InputError):
            raise line
        if isinstance(line, dict):
            line = {key: value for key, value in line.items() if key != "id"}
            if self.asked.questions:
                line.setdefault("questions", {name: one.to_dict() for name, one in self.asked.questions.items()})
        request = with_view(parse_request(line, Files(partial(local_file, folder=folder))), self.asked.view)
        return request.with_options(debias=self.asked.debias, once=True)


def batch_columns(questions: Sequence[str], task: str) -> list[str]:
    """With the task in it, a corrected result is all that `eval` needs."""
    return ["file", *with_confidences(questions), *(["task"] if task else []), "warnings", "error"]


def pages_of(file: str | Path, pages: Pages | None) -> Sequence[int | None]:
    """A row for each. A PDF has all its pages, and a TIFF one row, unless `pages` chooses."""
    with suppress(InputError):  # its one row will say so
        item = media_item(file)
        if not item.view.page and (is_document(item) or (pages and page_count(item) > 1)):
            return (pages or Pages.parse("all")).among(page_count(item))
    return [None]


def _files(given: str) -> list[str]:
    return list(map(str, media_in(given))) if Path(given).is_dir() else [given]


def _lines(path: Path) -> Iterator[tuple[str, Any]]:
    """Each line's name, and its JSON or the error in it."""
    for number, text in read_lines(path):
        try:
            line = text if isinstance(text, InputError) else parse_json(text, Message("Line {number}", number))
        except InputError as error:
            line = error
        own = line.get("id") if isinstance(line, dict) else None
        name = f"{path.name}:{number}" if own in (None, "") else str(own)
        yield name.encode(errors="backslashreplace").decode(), line


def _headings_of(line: Any) -> list[str]:
    with suppress(InputError):  # its row will say so
        if isinstance(line, dict) and isinstance(line.get("questions"), dict | list):
            limits.check_text({"": line["questions"]})
            return list(headings(named_questions(line["questions"])).values())
    return []
