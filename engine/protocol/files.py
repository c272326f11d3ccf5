"""Text, JSON and YAML, as editors and people save them."""

import json
import logging
import os
import re
import shutil
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path
from typing import Any, BinaryIO

import yaml

from . import limits
from .errors import InputError, unreadable
from .messages import Message, quote
from .upgraded import import_installed

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "gb18030", "cp1252"]

JSON_LINES = (".jsonl", ".ndjson")

chardet = import_installed("chardet")  # Colab has loaded an old one before the notebook upgrades it
log = logging.getLogger("jevlens")


class Written(float):
    """A number that remembers its spelling, so that a level named 1.10 does not become 1.1."""

    text: str

    def __new__(cls, text: str) -> "Written":
        number = super().__new__(cls, text)
        number.text = str(text)
        return number


def read_text(path: Path, limit: int = limits.BODY_BYTES, trim: Callable[[bytes], bytes] = bytes) -> str:
    """`trim` sees the bytes first."""
    name = quote(path.name)
    with _reading(path) as file:
        data = file.read(min(limit, max(limits.BODY_BYTES, os.fstat(file.fileno()).st_size)) + 1)
    limits.check_bytes(len(data), limit, name)
    data = trim(data)
    guess = chardet.detect(_telling_part(data), include_encodings=ENCODINGS, max_bytes=limit, no_match_encoding=None)
    encoding = guess["encoding"]
    try:
        text = data.decode(encoding or "undefined")  # that codec refuses everything
    except UnicodeError:
        raise unreadable(name, Message("it is not text in UTF-8, UTF-16, GB18030 or Windows-1252")) from None
    if not str(encoding).lower().startswith("utf"):
        log.warning("Reading %s as %s. If its text looks wrong, save it as UTF-8.", name, encoding)
    return text.removeprefix("\ufeff")


def _telling_part(data: bytes) -> bytes:
    """Each line or cell that is not ASCII, once. A batch's English and numbers would outweigh its few Chinese words."""
    if b"\0" in data or data.startswith((b"\xff\xfe", b"\xfe\xff")):  # UTF-16 and UTF-32 cannot be cut like this
        return data
    cells = (cell[0] for cell in re.finditer(rb"[^\x01-\x1f,;]+", data))
    return b"\n".join(dict.fromkeys(cell for cell in cells if not cell.isascii()))


def read_lines(path: Path) -> Iterator[tuple[int, str | InputError]]:
    """The numbered lines of a JSON Lines file that are not blank, one at a time. One that is not text is an error."""
    name = quote(path.name)
    with _reading(path) as file:
        if file.peek(64).removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"["):
            raise InputError("{name} is one JSON list. Write one object to a line, without the list.", name)
        lines = read_text(path).encode().splitlines() if b"\0" in file.peek(4)[:4] else file  # PowerShell's UTF-16
        for number, line in enumerate(lines, 1):
            try:
                text = line.decode("utf-8-sig").strip()
            except UnicodeDecodeError:
                yield number, InputError("Line {line} of {name} is not UTF-8, as JSON must be.", number, name)
                continue
            if text:
                yield number, text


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
    limits.check_bytes(len(text), limits.TEXT_BYTES, name)
    try:
        loader = _YamlLoader(text)
        loader.name = name
        return loader.get_single_data()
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
