"""What the terminal or the notebook says about Gradio's public link."""

import io
import sys

import segno

LASTS = "It lasts while this process runs, and for a week at most."
FAILED = "The public link could not be made. The local page still serves."


def announcement(url: str | None) -> str:
    if url is None:
        return FAILED
    code = io.StringIO()
    segno.make(url, micro=False).terminal(code, compact=True)
    # The blocks are the code's light parts, so the colours are set, for terminals with a light background.
    start, end = ("\x1b[97;40m", "\x1b[0m") if sys.stdout.isatty() else ("", "")
    lines = [start + line + end for line in code.getvalue().splitlines()]
    return "\n".join([*lines, f"Public link: {url}", LASTS])
