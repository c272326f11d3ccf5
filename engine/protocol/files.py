"""Text, JSON and YAML, as editors and people save them."""

import json
import logging
import re
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

import charset_normalizer
import yaml

from . import limits
from .errors import InputError, quote

ENCODINGS = ["utf_8", "utf_16", "utf_32", "utf_16_le", "utf_16_be", "gb18030", "cp1252"]

JSON_LINES = (".jsonl", ".ndjson")

log = logging.getLogger("jevlens")


class Written(float):
    """A number that remembers its spelling, so that a level named 1.10 does not become 1.1."""

    text: str

    def __new__(cls, text: str) -> "Written":
        number = super().__new__(cls, text)
        number.text = str(text)
        return number


def read_text(path: Path, limit: int = limits.BODY_BYTES) -> str:
    name = quote(path.name)
    with _reporting("read", path), path.open("rb") as file:
        data = file.read(limit + 1)
    limits.check_bytes(len(data), limit, name)
    with suppress(UnicodeDecodeError):  # detection can take accents in UTF-8 for Chinese
        if b"\0" not in data:
            return data.decode("utf-8-sig")
    text = charset_normalizer.from_bytes(data, cp_isolation=ENCODINGS, preemptive_behaviour=False).best()
    if text is None:
        raise InputError(f"Cannot read {name}: it is not text in UTF-8, UTF-16, GB18030 or Windows-1252.")
    if not text.encoding.startswith(("utf", "ascii")):
        log.warning("Reading %s as %s. If its text looks wrong, save it as UTF-8.", name, text.encoding)
    return str(text).removeprefix("\ufeff")


def read_lines(path: Path) -> Iterator[tuple[int, str | InputError]]:
    """The numbered lines of a JSON Lines file that are not blank, one at a time. One that is not text is an error."""
    with _reporting("read", path), path.open("rb") as file:
        if file.peek(64).removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"["):
            raise InputError(f"{quote(path.name)} is one JSON list. Write one object to a line, without the list.")
        lines = read_text(path).encode().splitlines() if b"\0" in file.peek(4)[:4] else file  # PowerShell's UTF-16
        for number, line in enumerate(lines, 1):
            try:
                if text := line.decode("utf-8-sig").strip():
                    yield number, text
            except UnicodeDecodeError:
                yield number, InputError(f"Line {number} of {quote(path.name)} is not UTF-8, as JSON must be.")


def writing_to(path: Path) -> AbstractContextManager[None]:
    return _reporting("write", path)


@contextmanager
def _reporting(verb: str, path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot {verb} {quote(path, 200)}: {(error.strerror or str(error)).lower()}.") from None


def parse_json(text: str, name: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=lambda pairs: _mapping(pairs, name), parse_float=Written)
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        raise InputError(f"{name} is not valid JSON at {where}: {error.msg.lower()}.") from None
    except RecursionError:
        raise limits.too_deep(name) from None
    except InputError:
        raise
    except ValueError:
        raise InputError(f"{name} holds a number that is too long; write it as text.") from None


def parse_yaml(text: str, name: str) -> Any:
    """Keys are always text. A value is a number, a boolean or null only where JSON would write it the same way."""
    limits.check_bytes(len(text), limits.TEXT_BYTES, name)
    built: dict[int, Any] = {}  # an alias is built once, however often it is used

    def build(node: yaml.Node) -> Any:
        if id(node) not in built:
            built[id(node)] = convert(node)
        return built[id(node)]

    def convert(node: yaml.Node) -> Any:
        if isinstance(node, yaml.ScalarNode):
            return node.value if node.style else _bare_value(node.value)
        if isinstance(node, yaml.SequenceNode):
            return [build(item) for item in node.value]
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise InputError(
                    f"{name} has a list or an object for a key at line {key.start_mark.line + 1}. Quote it."
                )
        own = _mapping(((key.value, build(value)) for key, value in node.value), name)
        return own.pop("<<") | own if isinstance(own.get("<<"), dict) else own

    try:
        root = yaml.compose(text, yaml.BaseLoader)
        return None if root is None else build(root)
    except yaml.YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None)
        where = f" at line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        raise InputError(f"{name} is not valid YAML{where}: {problem or str(error).splitlines()[0]}.") from None
    except RecursionError:
        raise limits.too_deep(name) from None


def _bare_value(text: str) -> Any:
    if text in ("", "~", "Null", "NULL"):
        return None
    if re.fullmatch(r"null|true|false|-?(0|[1-9][0-9]{0,30})(\.[0-9]+)?", text):
        value = json.loads(text)
        return value if json.dumps(value) == text else text
    return text


def _mapping(pairs: Iterable[tuple[str, Any]], name: str) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if key in mapping:
            raise InputError(f"{name} has the key {quote(key)} twice in one object.")
        mapping[key] = value
    return mapping
