"""The ways in which a request fails."""


class InputError(ValueError):
    """Something that the user gave cannot be used. The message names the item and the cause."""


class LineError(InputError):
    """A typed question that cannot be read. `line` counts from 1."""

    def __init__(self, line: int, text: str, cause: str) -> None:
        super().__init__(line, text, cause)
        self.line, self.text, self.cause = line, text, cause

    def __str__(self) -> str:
        return f"Line {self.line} of the questions, {quote(self.text)}: {self.cause}"


class ModelError(RuntimeError):
    """The request was sound, but the model could not answer it on this machine."""


class ModelUnavailable(ModelError):
    """The fault is not this request's, so the next would meet it too."""


def quote(text: object, longest: int = 80) -> str:
    """A user's text as a message shows it: quoted, short, and printable in any encoding of Unicode."""
    shown = str(text)
    if len(shown) > longest:
        shown = shown[: longest - 1] + "…"
    return '"' + "".join(c if c.isprintable() else ascii(c)[1:-1] for c in shown) + '"'
