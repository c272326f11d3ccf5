"""The ways in which a request fails. Each error takes the arguments of a `Message`."""

from collections.abc import Callable
from typing import Any, TypeVar

from .messages import Message, quote

Value = TypeVar("Value")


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


class GpuRefused(ModelUnavailable):
    """The platform gives this visitor no GPU now. `wait` is in seconds, or None if only a newer token helps."""

    def __init__(self, reason: Message, wait: float | None = None, seconds_left: float = 0) -> None:
        super().__init__(reason)
        self.wait, self.seconds_left = wait, seconds_left


class Cancelled(Exception):
    """The caller left, or pressed Cancel."""


def unreadable(name: str, cause: str) -> InputError:
    """`cause` is a message, or what a library said."""
    return InputError("Cannot read {name}: {cause}.", name, cause)


Failure = InputError | ModelError  # of one request among many, which does not stop the others


def attempt(step: Callable[[], Value]) -> Value | Failure:
    """Return what `step` returns, or the error that it raised. A fault that every request would meet is raised."""
    try:
        return step()
    except ModelUnavailable:
        raise
    except (InputError, ModelError) as error:
        error.__context__ = error.__cause__ = None
        return error.with_traceback(None)  # whose frames would hold on to the pictures
