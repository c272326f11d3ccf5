"""JSON Lines files with a whole request on each line, each of which is a row of a table."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from ...protocol import Asked, InputError, Message, Question, Request, limits, parse_request, quote
from ...protocol.attachments import Files, local_file
from ...protocol.files import parse_json, read_lines
from ...protocol.request import with_view
from ...protocol.syntax import named_questions
from ...render.sheet import headings


@dataclass(frozen=True)
class RequestLists:
    """Only the ids are held. A line is parsed again when its turn comes."""

    paths: Sequence[Path] = ()
    ids: Mapping[str, bool] = field(default_factory=dict)  # whether each has its own questions
    own_questions: Mapping[str, Question] = field(default_factory=dict)  # those, by heading

    @classmethod
    def read(cls, paths: Sequence[Path]) -> "RequestLists":
        ids: dict[str, bool] = {}
        own: dict[str, Question] = {}
        for name, line in (line for path in paths for line in _lines(path)):
            if name in ids:
                raise InputError("Two requests have the id {name}. Each row needs its own.", quote(name))
            ids[name] = isinstance(line, dict) and "questions" in line
            if ids[name] and len(own) <= limits.QUESTIONS:
                own |= _questions_of(line)
        return cls(paths, ids, own)

    def requests(self) -> Iterator[tuple[str, Callable[[Asked], Request]]]:
        """Yield each line's name, and what builds its request."""
        return ((name, partial(_request, line, path.parent)) for path in self.paths for name, line in _lines(path))


def _request(line: Any, folder: Path, asked: Asked) -> Request:
    if isinstance(line, InputError):
        raise line
    if isinstance(line, dict):
        line = {key: value for key, value in line.items() if key != "id"}
        if asked.questions:
            line.setdefault("questions", {name: one.to_dict() for name, one in asked.questions.items()})
    request = with_view(parse_request(line, Files(partial(local_file, folder=folder))), asked.view)
    return request.with_options(debias=asked.debias, once=True, with_features=len(request.states) == 1)


def _lines(path: Path) -> Iterator[tuple[str, Any]]:
    """Yield each line's name, and its JSON or the error in it."""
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
