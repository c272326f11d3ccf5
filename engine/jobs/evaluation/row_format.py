"""Labels in OneJev's row format: a JSON object to a line, with a state, media, one question and its target."""

import hashlib
import json
import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from ...learning.targets import Target
from ...protocol import InputError, Message, Question, Request, limits, parse_request, quote
from ...protocol.attachments import Files
from ...protocol.files import parse_json, read_lines
from ...protocol.syntax import named_questions
from .case import Case
from .finders import Finder

AT_ONCE = 200  # questions in a request, to stay inside its limits
ABOUT = ("id", "source", "task", "split", "meta")


def read_rows(path: Path, find: Finder) -> list[Case]:
    states: dict[str, tuple[dict[str, Any], list[Target]]] = {}
    for number, text in read_lines(path):
        if isinstance(text, InputError):
            raise text
        where = Message("Line {number} of {name}", number, quote(path.name))
        row = parse_json(text, where)
        try:
            label = _label(row)
        except InputError as error:
            raise InputError("{where}: {error}", where, error) from None
        state = {"state": row.get("state"), "media": row.get("media") or []}
        states.setdefault(json.dumps(state), (state, []))[1].append(label)
    cases = [
        Case(_picture(state), part, partial(_request, state, part, find))
        for state, labels in states.values()
        for part in (labels[start : start + AT_ONCE] for start in range(0, len(labels), AT_ONCE))
    ]
    return sorted(cases, key=lambda case: case.picture)


def _label(row: Any) -> Target:
    if isinstance(row, dict) and "file" in row and row.keys() & {"answers", "error"}:
        raise InputError("It is a batch's row, and the .jevlens file that says what was asked is missing.")
    if not isinstance(row, dict) or not {"question", "target"} <= row.keys():
        raise InputError('A row is an object with a "state", a "question" and its "target".')
    limits.check_text({Message("The row"): {key: value for key, value in row.items() if key != "media"}})
    (question,) = named_questions({str(row.get("id", "")): row["question"]}).values()
    return Target(question, _target(row["target"], question), {key: row[key] for key in ABOUT if key in row})


def _target(target: Any, question: Question) -> tuple[float, ...]:
    names = [option.name for option in question.options]
    if not isinstance(target, dict) or not all(isinstance(p, int | float) and 0 <= p < 1e300 for p in target.values()):
        raise InputError('The target gives options their probabilities, as in {"yes": 1.0}.')
    unknown, total = target.keys() - set(names), math.fsum(target.values())
    if unknown:
        raise InputError(
            "The target has {unknown}, and the options are {names}.", quote(min(unknown)), quote(", ".join(names), 200)
        )
    if not total:
        raise InputError("The target gives no option any probability.")
    return tuple(target.get(name, 0) / total for name in names)


def _picture(state: dict[str, Any]) -> str:
    media = state["media"]
    if isinstance(media, list) and media and all(isinstance(m, dict) and "path" in m for m in media):
        return ", ".join(str(item["path"]) for item in media)
    return "state " + hashlib.sha256(json.dumps(media or state).encode()).hexdigest()[:10]


def _request(state: dict[str, Any], labels: Sequence[Target], find: Finder) -> Request:
    return parse_request(
        state | {"questions": {str(i): one.question.to_dict() for i, one in enumerate(labels)}}, Files(find)
    )
