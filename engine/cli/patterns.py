"""Patterns such as *.pdf among a command's files, which no shell expands on Windows."""

import glob
import os
import re
from collections.abc import Sequence

from ..protocol.views import split_page, with_page


def expanded(names: Sequence[str] | None) -> list[str]:
    """Replace each pattern with the files that match it. A name that exists, or that nothing matches, stays.

    Only `*` and `?` count, since brackets are common in names. Typer's own expansion would rewrite questions too."""
    return [found for name in names or () for found in _matching(name) or [name]]


def _matching(name: str) -> list[str]:
    path, page = split_page(name)
    if not re.search(r"[*?]", path) or os.path.lexists(path):
        return []
    return [with_page(found, page) for found in sorted(glob.glob(path.replace("[", "[[]"), recursive=True))]  # noqa: PTH207
