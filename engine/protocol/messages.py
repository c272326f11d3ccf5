"""Sentences for people. Babel collects each `Message`, `plural` and error into the catalogues in render/locale."""

from collections.abc import Iterable
from typing import Any


class Message(str):
    """English text that remembers its template and values, so that the page can show it in another language.

    A value that is itself a message, or an error with one, is translated in turn. Any other stays as it is.
    """

    template: str
    values: dict[str, Any]

    def __new__(cls, template: str, /, **values: Any) -> "Message":
        if isinstance(template, Message):
            return template
        message = super().__new__(cls, template.format(**values) if values else template)
        message.template = template
        message.values = {name: message_of(v) if isinstance(v, Exception) else v for name, v in values.items()}
        return message


def plural(one: str, several: str, count: int, **values: Any) -> Message:
    return Message(one if count == 1 else several, count=count, **values)


def joined(parts: Iterable[str], separator: str = " ") -> Message:
    values = {f"part{number}": part for number, part in enumerate(filter(None, parts))}
    template = "{separator}".join("{" + name + "}" for name in values)
    return Message(template, separator=separator, **values)


def message_of(error: BaseException) -> str:
    """What `str` gives, but still translatable if it is one of ours."""
    if error.args and isinstance(error.args[0], Message):
        return error.args[0]
    return str(error)


def quote(text: object, longest: int = 80) -> str:
    """A user's text as a message shows it: quoted, short, and printable in any encoding of Unicode."""
    shown = str(text)
    if len(shown) > longest:
        shown = shown[: longest - 1] + "…"
    return '"' + "".join(c if c.isprintable() else ascii(c)[1:-1] for c in shown) + '"'
