"""What a batch asks: files, the media in folders, and the lines of request files."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from ...media.folders import media_in
from ...media.sources import is_media
from ...protocol import InputError, Message, Question, Request, limits, parse_request, quote
from ...protocol.attachments import Files, as_on_disk, local_file
from ...protocol.files import JSON_LINES, parse_json, read_lines
from ...protocol.request import with_view
from ...protocol.syntax import named_questions
from ...protocol.views import split_page
from ...render.sheet import headings
from ..asking import Asked
from ..spec import NamedFile


@dataclass(frozen=True)
class Inputs:
    """Only names are held, each from `base`. A file is opened, and a line is parsed, when its turn comes."""

    base: Path
    files: Sequence[str] = ()
    titles: Mapping[str, str] = field(default_factory=dict)  # of files that are shown under another name
    pages: str | None = None
    folders: Sequence[str] = ()  # that were searched
    unreadable: Sequence[str] = ()  # folders in those
    lists: Sequence[Path] = ()
    ids: Mapping[str, bool] = field(default_factory=dict)  # of the lists' lines: whether each has its own questions
    own_questions: Mapping[str, Question] = field(default_factory=dict)  # those, by heading
    undownloaded: int = 0  # how many of the folders' files are only in the cloud

    @classmethod
    def gather(
        cls, given: Sequence[str], base: Path, pages: str | None = None, is_wanted: Callable[[Path], bool] = is_media
    ) -> "Inputs":
        """`is_wanted` chooses among a folder's files."""
        start = Path() if base == Path.cwd().resolve() else base  # so that messages name what was typed
        files: list[str] = []
        folders: list[str] = []
        lists: list[Path] = []
        unreadable: list[Path] = []
        in_cloud: list[Path] = []
        for name in dict.fromkeys(given):
            path = start / name
            if not os.path.lexists(as_on_disk(Path(split_page(str(path))[0]))):
                raise InputError("There is no file or folder {name}.", quote(name, 200))
            if path.is_dir():
                folders.append(name)
                found = media_in(str(path), unreadable, is_wanted, in_cloud)
                files += (str(file if os.path.isabs(name) else file.relative_to(start)) for file in found)  # noqa: PTH117
            elif name.lower().endswith(JSON_LINES):
                lists += [] if path in lists else [path]
            else:
                files.append(name)
        ids: dict[str, bool] = {}
        own: dict[str, Question] = {}
        for name, line in (line for path in lists for line in _lines(path)):
            if name in ids:
                raise InputError("Two requests have the id {name}. Each row needs its own.", quote(name))
            ids[name] = isinstance(line, dict) and "questions" in line
            if ids[name] and len(own) <= limits.QUESTIONS:
                own |= _questions_of(line)
        closed = [str(one.absolute()) for one in unreadable]
        return cls(base, files, {}, pages, folders, closed, lists, ids, own, len(in_cloud))

    @classmethod
    def of_uploads(cls, base: Path, uploads: Sequence[NamedFile]) -> "Inputs":
        titles = {str(one.path.resolve().relative_to(base)): one.name for one in uploads}
        return cls(base, list(titles), titles)

    def requests(self) -> Iterator[tuple[str, Callable[[Asked], Request]]]:
        """Each line's name, and what builds its request."""
        return ((name, partial(_request, line, path.parent)) for path in self.lists for name, line in _lines(path))


def _request(line: Any, folder: Path, asked: Asked) -> Request:
    if isinstance(line, InputError):
        raise line
    if isinstance(line, dict):
        line = {key: value for key, value in line.items() if key != "id"}
        if asked.questions:
            line.setdefault("questions", {name: one.to_dict() for name, one in asked.questions.items()})
    request = with_view(parse_request(line, Files(partial(local_file, folder=folder))), asked.view)
    return request.with_options(debias=asked.debias, once=True)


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
