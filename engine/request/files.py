"""Questions, requests and states, from files and from typed text."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from . import limits
from .errors import InputError, quote
from .schema import parse_request
from .types import Request


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {quote(path)}: {(error.strerror or str(error)).lower()}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{quote(path.name)} is not UTF-8 text. Save it as UTF-8.") from None


def parse_json(text: str, name: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        raise InputError(f"{name} is not valid JSON at {where}: {error.msg.lower()}.") from None
    except RecursionError:
        raise InputError(f"{name} is nested too deeply; the limit is {limits.NESTING} levels.") from None
    except ValueError:
        raise InputError(f"{name} holds a number that is too long; write it as text.") from None


def parse_state(text: str) -> Any:
    """A typed state: JSON if it opens as JSON does, and otherwise the text itself."""
    return parse_json(text, "The state") if text.lstrip().startswith(("{", "[")) else text


def read_request(path: Path) -> Request:
    """A request file. Its media paths start from the file's own folder."""
    body = parse_json(read_text(path), quote(path.name))
    media = body.get("media") if isinstance(body, Mapping) else None
    for item in media if isinstance(media, list) else ():
        if isinstance(item, dict) and isinstance(item.get("path"), str):
            item["path"] = path.parent / item["path"]
    return parse_request(body)
