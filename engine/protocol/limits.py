"""How much one request may hold. docs/limits.md states the same figures."""

from collections.abc import Mapping
from typing import Any

from .errors import InputError, quote

UPLOAD_BYTES = 500 * 2**20
BODY_BYTES = 64 * 2**20
TEXT_BYTES = 2**20
NESTING = 64
PIXELS = 250_000_000
MEDIA_ITEMS = 32
FRAMES = 1_024
QUESTIONS = 1_000
OPTIONS = 256
PROMPT_TOKENS = 32_768
REQUEST_TOKENS = 131_072
WAITING, WAITING_EACH = 64, 16
MOMENTS = 100_000
PAGE_FILES = 1_000
JOBS_EACH = 4
UPLOAD_SECONDS = 3600


def check_count(count: int, limit: int, owner: str, things: str, advice: str = "") -> None:
    if count > limit:
        raise InputError(f"{owner} has {count:,} {things}; the limit is {limit:,}. {advice}".strip())


def check_bytes(count: int, limit: int, name: str) -> None:
    if count > limit:
        raise InputError(f"{name} is larger than the limit of {limit // 2**20} MB.")


def check_pixels(size: tuple[int, int], name: str) -> None:
    if not 0 < size[0] * size[1] <= PIXELS:
        cause = f"over the limit of {PIXELS // 10**6} megapixels" if min(size) > 0 else "which is empty"
        raise InputError(f"Cannot read {name}: it is {size[0]}x{size[1]} pixels, {cause}.")


def too_deep(name: str) -> InputError:
    return InputError(f"{name} is nested too deeply; the limit is {NESTING} levels.")


def check_text(items: Mapping[str, Any], limit: int = TEXT_BYTES) -> None:
    """Refuse, by name, an item that is not JSON data, is nested too deeply, or takes the request's text over its limit.

    The walk stops at the limit, so its cost is bounded whatever it is given, a cycle included.
    """
    room = limit

    def visit(value: Any, name: str, depth: int) -> None:
        nonlocal room
        if isinstance(value, str):
            room -= len(value) if len(value) > room else max(1, _utf8_length(value, name))
        elif isinstance(value, int) and value.bit_length() > 4096:
            raise InputError(f"{name} holds a number that is too long; write it as text.")
        elif value is None or isinstance(value, int | float):
            room -= 1
        elif not isinstance(value, dict | list | tuple):
            raise InputError(f"{name} holds a {type(value).__name__}, which is not JSON data.")
        elif depth == NESTING:
            raise too_deep(name)
        else:
            room -= 2
            for child in value:
                room -= 8 + 2 * depth  # its punctuation and indentation in the prompt
                visit(child, name, depth + 1)
                if isinstance(value, dict):
                    if isinstance(child, tuple):
                        raise InputError(f"{name} has a tuple for a key, which is not JSON data.")
                    visit(value[child], name, depth + 1)
        if room < 0:
            raise InputError(f"{name} takes the request's text over the limit of {limit // 2**20} MB.")

    for name, item in items.items():
        visit(item, name, 0)


def _utf8_length(text: str, name: str) -> int:
    try:
        return len(text.encode())
    except UnicodeEncodeError as error:
        near = text[max(0, error.start - 20) : error.end + 20]
        raise InputError(f"{name} holds half a surrogate pair, which is not a character: {quote(near)}.") from None
