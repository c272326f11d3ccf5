"""Question files, request files and typed states."""

import re
from functools import partial
from pathlib import Path
from typing import Any

from . import limits
from .attachments import Files, local_file
from .compose import read_questions
from .errors import InputError
from .files import parse_json, parse_yaml, read_text
from .messages import Message, quote
from .questions import Question
from .request import Request, parse_request

# UTF-32 takes four bytes for what the limit counts as one.
QUESTION_FILE_BYTES = 4 * limits.TEXT_BYTES


def parse_state(text: str) -> Any:
    """A typed state: JSON if it opens as JSON does, and otherwise the text itself."""
    limits.check_text({Message("The state"): text})
    if text.lstrip().startswith(("{", "[")):
        return parse_json(text, Message("The state"))
    return text


def read_question_file(path: Path) -> dict[str, Question]:
    """Lines of text; or, in JSON or YAML, a list or an object of lines and question objects."""
    text = read_text(path, QUESTION_FILE_BYTES)
    structured = path.suffix.lower() in (".json", ".yaml", ".yml") or re.match(r'\s*(\[\s*)?\{\s*"|\s*\[\s*"', text)
    content = _parse(text, path) if structured else text
    if isinstance(content, dict) and "questions" in content:
        others = content.keys() - {"questions"}
        if others:
            raise InputError(
                "{name} has {others} beside its questions. Is it for --request?", quote(path.name), quote(min(others))
            )
        content = content["questions"]
    return read_questions(content)


def read_request_file(path: Path) -> Request:
    """JSON or YAML. Its media paths start from the file's own folder."""
    return parse_request(_parse(read_text(path), path), Files(partial(local_file, folder=path.parent)))


def _parse(text: str, path: Path) -> Any:
    if not text.strip():
        raise InputError("{name} is empty.", quote(path.name))
    suffix = path.suffix.lower()
    if suffix == ".json" or (suffix not in (".yaml", ".yml") and text.lstrip().startswith(("{", "["))):
        return parse_json(text, quote(path.name))
    return parse_yaml(text, quote(path.name))
