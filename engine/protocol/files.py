"""Text, JSON and YAML, as editors and people save them."""

import json
import logging
import os
import re
import shutil
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from io import BufferedReader, TextIOWrapper
from pathlib import Path
from typing import Any, BinaryIO

import yaml

from . import limits
from .errors import InputError, unreadable
from .messages import Message, quote

UNICODE = ["utf-8", "utf-8-sig", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]
GUESSES = {"gb2312": "GB18030", "gb18030": "GB18030", "cp1252": "Windows-1252"}  # each with what it is read as
# Statistics cannot tell a few Chinese words from accented letters, so the first of these that is found gives a hint.
HINTS = {
    "gb18030": re.compile(rb"[\x80-\xff]{3}"),  # no Western word has three in a row
    "gb2312": re.compile(rb"(?<![A-Za-z\x80-\xff])[\x80-\xff]{2}"),  # a cell with 是, and not the öß of Größe
}

JSON_LINES = (".jsonl", ".ndjson")

log = logging.getLogger("jevlens")


class Written(float):
    """A number that remembers its spelling, so that a level named 1.10 does not become 1.1."""

    text: str

    def __new__(cls, text: str) -> "Written":
        number = super().__new__(cls, text)
        number.text = str(text)
        return number


def encoding_of(data: bytes, likely: str | None = None) -> str:
    """Return the encoding to read `data` in: Unicode, `likely` if it is valid, the best guess, or else UTF-8."""
    import bytesense  # not chardet, since Colab has loaded a version that is too old before a notebook can upgrade it

    likely = likely or next((name for name, sign in HINTS.items() if sign.search(data)), "cp1252")
    found = bytesense.from_bytes(
        data.replace(b"\x1b", b" "),  # after a terminal's escape code, it would not try UTF-8 first
        cp_isolation=[*UNICODE, *GUESSES, likely],
        encoding_hint=likely,
        sample_size=2**16,
        enable_fallback=False,  # which takes a damaged file for UTF-16
    )
    encoding = found.encoding or "utf-8"
    return GUESSES.get(encoding, encoding)


def read_text(path: Path, limit: int = limits.BODY_BYTES, trim: Callable[[bytes], bytes] = bytes) -> str:
    """A file's text, with a warning if its encoding is a guess. `trim` sees the bytes first."""
    name = quote(path.name)
    with _reading(path) as file:
        data = file.read(min(limit, max(limits.BODY_BYTES, os.fstat(file.fileno()).st_size)) + 1)
    limits.check_bytes(len(data), limit, name)
    data = trim(data)
    encoding = encoding_of(data)
    with _decoding(name):
        text = data.decode(encoding)
    if encoding in GUESSES.values():
        log.warning("Reading %s as %s. If its text looks wrong, save it as UTF-8.", name, encoding)
    return text.removeprefix("\ufeff")


def read_lines(path: Path) -> Iterator[tuple[int, str | InputError]]:
    """The numbered lines of a JSON Lines file that are not blank, one at a time. One that is not text is an error."""
    name = quote(path.name)
    with _reading(path) as file, _decoding(name):
        # Eight bytes show UTF-16 and UTF-32. Any others are valid Latin-1, so nothing is guessed from so few.
        found = encoding_of(file.peek(8)[:8], likely="latin-1")
        with TextIOWrapper(file, found if found.startswith("utf") else "utf-8", "surrogateescape") as lines:
            is_first = True
            for number, line in enumerate(lines, 1):
                text = line.removeprefix("\ufeff").strip()
                if not text:
                    continue
                if is_first and text.startswith("["):
                    raise InputError("{name} is one JSON list. Write one object to a line, without the list.", name)
                is_first = False
                try:
                    text.encode()  # refuses the bytes that were escaped
                except UnicodeEncodeError:
                    yield number, InputError("Line {line} of {name} is not UTF-8, as JSON must be.", number, name)
                else:
                    yield number, text


@contextmanager
def _decoding(name: str) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError:
        raise unreadable(name, Message("it is not text in UTF-8, UTF-16, GB18030 or Windows-1252")) from None


@contextmanager
def _reading(path: Path) -> Iterator[BufferedReader]:
    try:
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise unreadable(quote(path, 200), system_reason(error)) from None


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError("Cannot write {path}: {cause}.", quote(path, 200), system_reason(error)) from None


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """The earlier file stays whole until the new one is. A device or a pipe is written as it is."""
    with writing_to(path):
        if path.exists() and not path.is_file():
            with path.open("wb") as file:
                yield file
            return
        target = path.resolve()
        draft = draft_of(target)
        try:
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def draft_of(path: Path) -> Path:
    """Where a file is written until it is whole. Its name fits on the disk however long the file's own is."""
    return path.with_name(f".{path.name[:40]}.{zlib.crc32(os.fsencode(path.name)):08x}.draft")


def unescaped_name(name: str) -> str:
    """A table is UTF-8, so it spells out each byte of a file's name that is not: \\udcfc for the byte FC."""
    return re.sub(r"\\u(d[89a-f][0-9a-f]{2})", lambda escape: chr(int(escape[1], 16)), name)


def system_reason(error: Exception) -> str:
    return (getattr(error, "strerror", None) or str(error)).lower()


def parse_json(text: str, name: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=lambda pairs: _mapping(pairs, name), parse_float=Written)
    except json.JSONDecodeError as error:
        where = _place(error.lineno, error.colno)
        raise InputError("{name} is not valid JSON at {where}: {in_english}.", name, where, error.msg.lower()) from None
    except RecursionError:
        raise limits.too_deep(name) from None
    except InputError:
        raise
    except ValueError:
        raise InputError("{name} holds a number that is too long; write it as text.", name) from None


class _YamlLoader(yaml.BaseLoader):
    """Keys are always text. A value is a number, a boolean or null only where JSON would write it the same way."""

    def construct_scalar(self, node: Any) -> Any:
        return node.value if node.style else _bare_value(node.value)

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode):
                line = key.start_mark.line + 1
                raise InputError("{name} has a list or an object for a key at line {line}. Quote it.", self.name, line)
        own = _mapping(((key.value, self.construct_object(value)) for key, value in node.value), self.name)
        return own.pop("<<") | own if isinstance(own.get("<<"), dict) else own


def parse_yaml(text: str, name: str) -> Any:
    return _load_yaml(text, name, _YamlLoader.get_single_data)


def compose_yaml(text: str, name: str) -> yaml.Node | None:
    """Return the document's nodes, which know their lines."""
    return _load_yaml(text, name, _YamlLoader.get_single_node)


def _load_yaml(text: str, name: str, read: Callable[[_YamlLoader], Any]) -> Any:
    limits.check_bytes(len(text), limits.TEXT_BYTES, name)
    try:
        loader = _YamlLoader(text)
        loader.name = name
        return read(loader)
    except yaml.YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None)
        where = _place(mark.line + 1, mark.column + 1) if mark else Message("its start")
        cause = problem or str(error).splitlines()[0]
        raise InputError("{name} is not valid YAML at {where}: {problem}.", name, where, cause) from None
    except RecursionError:
        raise limits.too_deep(name) from None


def _place(line: int, column: int) -> Message:
    return Message("line {line}, column {column}", line, column)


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
            raise InputError("{name} has the key {key} twice in one object.", name, quote(key))
        mapping[key] = value
    return mapping
