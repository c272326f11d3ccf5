"""How much one request may hold. docs/limits.md states the same figures."""

from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any

from .errors import InputError, unreadable
from .messages import Message, joined, quote

UPLOAD_BYTES = 500 * 2**20
BODY_BYTES = 64 * 2**20
TEXT_BYTES = 2**20
NESTING = 64
PIXELS = 250_000_000
MEDIA_ITEMS = 32
FRAMES = 1_024
PAGES = 2_000
QUESTIONS = 1_000
OPTIONS = 256
PROMPT_TOKENS = 32_768
REQUEST_TOKENS = 131_072
WAITING = 64
WAITING_BYTES = 512 * 2**20
PAGE_CALLS = 2_048
PAGE_CALLS_BYTES = 256 * 2**20
VISITORS_SHARE = 1 / 4  # of these four, on a server that is open to others
BROWSERS_DISK_SHARE, ADDRESSES_DISK_SHARE = 1 / 4, 1 / 2  # of the uploads' space, and of the links'
MOMENTS = 100_000
TABLE_BYTES = 2**30  # of a batch's own table
PAGE_FILES, PAGE_ROWS = 1_000, 5_000
JOBS_EACH = 4
JOBS = 16


def check_count(count: int, limit: int, owner: str, things: Message, advice: Message | None = None) -> None:
    if count > limit:
        fault = Message("{owner} has {count:,} {things}; the limit is {limit:,}.", owner, count, things, limit)
        raise InputError(joined([fault, advice or ""]))


def check_question_count(count: int) -> None:
    check_count(count, QUESTIONS, Message("The request"), Message("questions"))


def check_media_count(count: int) -> None:
    check_count(count, MEDIA_ITEMS, Message("The request"), Message("media items"))


def check_bytes(count: int, limit: int, name: str) -> None:
    if count > limit:
        raise InputError("{name} is larger than the limit of {limit} MB.", name, limit // 2**20)


def check_pixels(size: tuple[int, int], name: str) -> None:
    if min(size) <= 0:
        raise unreadable(name, Message("it is {size} pixels, which is empty", "{}x{}".format(*size)))
    if size[0] * size[1] > PIXELS:
        raise unreadable(
            name,
            Message(
                "it is {size} pixels, over the limit of {limit} megapixels", "{}x{}".format(*size), PIXELS // 10**6
            ),
        )


def too_deep(name: str) -> InputError:
    return InputError("{name} is nested too deeply; the limit is {nesting} levels.", name, NESTING)


def check_text(items: Mapping[Any, Any], limit: int = TEXT_BYTES, is_free: Callable[[str], bool] | None = None) -> None:
    """Refuse, by name, an item that is not JSON data, is nested too deeply, or takes the request's text over its limit.

    The walk stops at the limit, so its cost is bounded whatever it is given, a cycle included.
    `is_free` picks out strings that are no text.
    """
    room = limit

    def visit(value: Any, name: str, depth: int) -> None:
        nonlocal room
        if isinstance(value, str) and is_free and is_free(value):
            room -= 1
        elif isinstance(value, str):
            room -= max(1, _utf8_length(value[: max(room, 0) + 1], name))
        elif isinstance(value, int) and value.bit_length() > 4096:
            raise InputError("{name} holds a number that is too long; write it as text.", name)
        elif value is None or isinstance(value, int | float):
            room -= 1
        elif not isinstance(value, dict | list | tuple):
            raise InputError("{name} holds a {found}, which is not JSON data.", name, type(value).__name__)
        elif depth == NESTING:
            raise too_deep(name)
        else:
            room -= 2
            for child in value:
                room -= 8 + 2 * depth  # its punctuation and indentation in the prompt
                visit(child, name, depth + 1)
                if isinstance(value, dict):
                    if isinstance(child, tuple):
                        raise InputError("{name} has a tuple for a key, which is not JSON data.", name)
                    visit(value[child], name, depth + 1)
        if room < 0:
            raise InputError("{name} takes the request's text over the limit of {limit} MB.", name, limit // 2**20)

    for name, item in items.items():
        visit(item, name, 0)


def _utf8_length(text: str, name: str) -> int:
    try:
        return len(text.encode())
    except UnicodeEncodeError as error:
        near = text[max(0, error.start - 20) : error.end + 20]
        raise InputError(
            "{name} holds half a surrogate pair, which is not a character: {near}.", name, quote(near)
        ) from None


def checked_count(name: str, given: object) -> int:
    """Return a count that a program gave, such as a limit. numpy's integers will do, and True will not."""
    if isinstance(given, bool) or not isinstance(given, Integral) or int(given) < 1:
        found = Message("the text {text}", quote(given)) if isinstance(given, str) else quote(given)
        raise InputError("{name} must be a whole number above 0, not {tokens}.", name, found)
    return int(given)
