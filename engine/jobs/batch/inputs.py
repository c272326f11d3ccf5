"""What a batch asks: files, the media in folders, and the lines of request files."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from ...media.folders import media_in
from ...media.images import is_document, page_count
from ...media.sources import media_item
from ...protocol import InputError, Message, Pages, Question, Request, limits, parse_request, quote
from ...protocol.attachments import Files, as_on_disk, local_file
from ...protocol.files import JSON_LINES, parse_json, read_lines
from ...protocol.request import with_view
from ...protocol.syntax import named_questions
from ...protocol.views import split_page, with_page
from ...render.sheet import headings
from ..asking import Asked, Build


@dataclass(frozen=True)
class Inputs:
    """Only names are held. A file is opened, and a line is parsed, when its turn comes."""

    asked: Asked
    files: Sequence[str]
    lists: Sequence[Path]
    ids: Mapping[str, bool]  # of the lists' lines, and whether each has questions of its own
    own_questions: Mapping[str, Question]  # those, by heading
    folders: Sequence[Path]  # that were given
    unreadable: Sequence[Path]  # folders in those

    @classmethod
    def gather(cls, given: Sequence[str], asked: Asked, pages: Pages | None = None) -> "Inputs":
        for name in given:
            if not os.path.lexists(as_on_disk(Path(split_page(name)[0]))):
                raise InputError("There is no file or folder {name}.", quote(name, 200))
        lists = list(dict.fromkeys(Path(name) for name in given if name.lower().endswith(JSON_LINES)))
        folders = [Path(name) for name in given if Path(name).is_dir()]
        found: list[str] = []
        unreadable: list[Path] = []
        for name in given:
            if Path(name) in folders:
                found += map(str, media_in(name, unreadable))
            elif Path(name) not in lists:
                found.append(name)
        rows = (with_page(file, page) for file in found for page in pages_of(file, pages))
        files = list({os.path.abspath(row): row for row in rows}.values())  # noqa: PTH100 (links keep their names)
        if asked.task and lists and not files:
            raise InputError("Each request in a JSON Lines file has its own state, so leave out the task.")
        ids: dict[str, bool] = {}
        own: dict[str, Question] = {}
        for name, line in (line for path in lists for line in _lines(path)):
            if name in ids:
                raise InputError("Two requests have the id {name}. Each row needs its own.", quote(name))
            ids[name] = isinstance(line, dict) and "questions" in line
            if ids[name] and len(own) <= limits.QUESTIONS:
                own |= _questions_of(line)
        if not files and not ids:
            raise InputError("There are no pictures, videos or requests in {given}.", quote(", ".join(given), 200))
        return cls(asked, files, lists, ids, own, folders, unreadable)

    def entries(
        self, name_of: Callable[[str], str], wanted: Callable[[str], Mapping[str, Question] | None] | None = None
    ) -> Iterator[tuple[str, Build]]:
        """`wanted` gives the questions to ask of a row, or None to pass it over."""
        wanted = wanted or (lambda name: self.asked.questions)
        for file in self.files:
            questions = wanted(name_of(file))
            if questions is not None:
                yield name_of(file), partial(replace(self.asked, questions=questions).about_file, Path(file))
        for path in self.lists:
            for name, line in _lines(path):
                questions = wanted(name)
                if questions is not None:
                    yield name, partial(self._request, line, path.parent, questions)

    def _request(self, line: Any, folder: Path, questions: Mapping[str, Question]) -> Request:
        if isinstance(line, InputError):
            raise line
        if isinstance(line, dict):
            line = {key: value for key, value in line.items() if key != "id"}
            if questions:
                line.setdefault("questions", {name: one.to_dict() for name, one in questions.items()})
        request = with_view(parse_request(line, Files(partial(local_file, folder=folder))), self.asked.view)
        return request.with_options(debias=self.asked.debias, once=True)


def pages_of(file: str | Path, pages: Pages | None) -> Sequence[int | None]:
    """A row for each. A PDF has all its pages, and a TIFF one row, unless `pages` chooses."""
    with suppress(InputError):  # its one row will say so
        item = media_item(file)
        if not item.view.page and (is_document(item) or (pages and page_count(item) > 1)):
            return (pages or Pages.parse("all")).among(page_count(item))
    return [None]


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


def _questions_of(line: dict[str, Any]) -> dict[str, Question]:
    with suppress(InputError):  # its row will say so
        if isinstance(line["questions"], dict | list):
            limits.check_text({"": line["questions"]})
            questions = named_questions(line["questions"])
            return dict(zip(headings(questions).values(), questions.values(), strict=True))
    return {}
