"""Sentences for people. Babel collects each `Message`, `plural` and error into the catalogues in render/locale."""

import re
from collections.abc import Iterable
from typing import Any


class Message(str):
    """English text that remembers its template and values, so that the page can show it in another language.

    The values fill the template's names in order, as in `Message("Row {number} of {file}", 3, "a.csv")`.
    One that is itself a message, or an error with one, is translated in turn. Any other stays as it is.
    A translation leaves out a value named `in_english`, which is what a library said.
    """

    template: str
    values: dict[str, Any]

    def __new__(cls, template: str, *given: Any) -> "Message":
        if isinstance(template, Message):
            return template
        names = dict.fromkeys(re.findall(r"\{(\w+)", template))
        values = {name: message_of(value) for name, value in zip(names, given, strict=False)}
        message = super().__new__(cls, template.format(**values) if values else template)
        message.template, message.values = template, values
        return message


def plural(one: str, several: str, count: int) -> Message:
    return Message(one if count == 1 else several, count)


def joined(parts: Iterable[str], separator: str = " ") -> Message:
    pieces = [piece for part in filter(None, parts) for piece in (separator, part)][1:]
    template = "".join(f"{{piece{number}}}" for number in range(len(pieces)))
    return Message(template, *pieces)


def message_of(value: Any) -> Any:
    """An error's text, which is still translatable if it is one of ours. Any other value stays as it is."""
    if not isinstance(value, Exception):
        return value
    return next((argument for argument in value.args if isinstance(argument, Message)), str(value))


def quote(text: object, longest: int = 80) -> str:
    """A user's text as a message shows it: quoted, short, and printable in any encoding of Unicode."""
    shown = str(text)
    if len(shown) > longest:
        shown = shown[: longest - 1] + "…"
    return '"' + "".join(c if c.isprintable() else ascii(c)[1:-1] for c in shown) + '"'
