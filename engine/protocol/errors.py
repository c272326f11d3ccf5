"""The ways in which a request fails. Each error takes the arguments of a `Message`."""

from typing import Any

from .messages import Message, quote


class InputError(ValueError):
    """Something that the user gave cannot be used. The message names the item and the cause."""

    def __init__(self, template: Any = "", *values: Any) -> None:
        super().__init__(Message(template if isinstance(template, str) else str(template), *values))


class LineError(InputError):
    """A typed question that cannot be read. `line` counts from 1."""

    def __init__(self, line: int, text: str, cause: str) -> None:
        super().__init__(Message("Line {line} of the questions, {text}: {cause}", line, quote(text), cause))
        self.line, self.text, self.cause = line, text, cause

    def __reduce__(self) -> tuple[Any, ...]:
        return LineError, (self.line, self.text, self.cause)


class ModelError(RuntimeError):
    """The request was sound, but the model could not answer it on this machine."""

    def __init__(self, template: Any = "", *values: Any) -> None:
        super().__init__(Message(template if isinstance(template, str) else str(template), *values))


class ModelUnavailable(ModelError):
    """The fault is not this request's, so the next would meet it too."""


class Cancelled(Exception):
    """The caller left, or pressed Cancel."""


def unreadable(name: str, cause: str) -> InputError:
    """`cause` is a message, or what a library said."""
    return InputError("Cannot read {name}: {cause}.", name, cause)
