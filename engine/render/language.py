"""English or Simplified Chinese. The code speaks English, and a sentence is translated as it is shown."""

import re
from collections.abc import Callable
from functools import cache

from .chinese import CHINESE

Say = Callable[[str], str]

GAP = re.compile(r"(\{\*?\})")
LONGEST = 1000  # none of our own sentences is longer, and matching a long one is slow


def english(text: str) -> str:
    return text


def chinese(text: str) -> str:
    """A sentence that has no translation stays as it is."""
    if text in CHINESE or len(text) > LONGEST:
        return CHINESE.get(text, text)
    for pattern, gaps, translation in _templates():
        if match := pattern.fullmatch(text):
            parts = zip(gaps, match.groups(), strict=True)
            return translation.format(*(chinese(part) if gap == "{*}" else part for gap, part in parts))
    return text


def language_of(accept_language: str) -> Say:
    """By the browser's first choice, as Gradio's own words go."""
    return chinese if accept_language.strip().lower().startswith("zh") else english


@cache
def _templates() -> list[tuple[re.Pattern[str], list[str], str]]:
    """Those that add to a whole sentence come first, and then those with the most words of their own."""
    templates = []
    for source in sorted(filter(GAP.search, CHINESE), key=lambda text: (not text.startswith("{*}"), -len(text))):
        pieces = GAP.split(source)
        pattern = re.compile("(.+?)".join(map(re.escape, pieces[::2])), re.DOTALL)
        templates.append((pattern, pieces[1::2], CHINESE[source]))
    return templates
