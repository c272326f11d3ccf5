"""A result as the picture that a chat shows beside its link."""

import io
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Any

from PIL import Image, ImageDraw, ImageFont, ImageOps

from ..protocol import Answer, Message, Result
from . import words
from .language import ENGLISH, translate

SIZE = 1200, 630
PICTURE_WIDTH, MARGIN, ROW_HEIGHT, ROWS = 560, 40, 122, 4
PAPER, BEHIND_PICTURE, INK, QUIET = "#ffffff", "#0f172a", "#0f172a", "#475569"
HUES = {"yes": "#0f766e", "no": "#be123c", "choice": "#4f46e5", "score": "#0369a1", "close": "#b45309"}
# Pillow finds these among the system's. Its own font has only Latin letters.
FONTS = (
    "DejaVuSans.ttf",
    "Arial Unicode.ttf",
    "segoeui.ttf",
    "NotoSansCJK-Regular.ttc",
    "Hiragino Sans GB.ttc",
    "msyh.ttc",
    "wqy-microhei.ttc",
)
NO_SUCH_LETTER = "\U0010fffd"
MOST_LETTERS = 120


def card(result: Result, picture: Image.Image | None, language: str) -> bytes:
    """A JPEG of the picture and the first verdicts. Text that no font here can draw is given by its number."""
    image = Image.new("RGB", SIZE, PAPER)
    if picture:
        image.paste(ImageOps.pad(picture, (PICTURE_WIDTH, SIZE[1]), color=BEHIND_PICTURE))
    draw, left = ImageDraw.Draw(image), MARGIN + (PICTURE_WIDTH if picture else 0)
    for place, (name, answer) in enumerate(list(result.answers.items())[:ROWS]):
        top, sureness = MARGIN + place * ROW_HEIGHT, words.percent(max(answer.distribution))
        _write(draw, (left, top), [words.title(name, answer), f"Question {place + 1}"], 30, INK)
        verdict = words.option_names(answer)[answer.likeliest]
        spellings = translate(verdict, language), verdict, f"option {answer.likeliest + 1}"
        _write(draw, (left, top + 44), [f"{sureness}  {one}" for one in spellings], 42, _hue(answer))
    footer = Message("JevLens · {model} · {count:,} answers", result.model, len(result.answers))
    _write(draw, (left, SIZE[1] - 2 * MARGIN + 10), [translate(footer, language), footer, "JevLens"], 24, QUIET)
    jpeg = io.BytesIO()
    image.save(jpeg, "JPEG", quality=88)
    return jpeg.getvalue()


def summary(result: Result, language: str = ENGLISH) -> str:
    """The same verdicts as a line of text."""

    def verdict(name: str, answer: Answer) -> str:
        option = translate(words.option_names(answer)[answer.likeliest], language)
        return f"{words.title(name, answer)[:MOST_LETTERS]} → {option} {words.percent(max(answer.distribution))}"

    return " · ".join(verdict(name, answer) for name, answer in list(result.answers.items())[:ROWS])


def _hue(answer: Answer) -> str:
    if words.certainty(answer) == "close":
        return HUES["close"]
    return HUES[["yes", "no"][answer.likeliest] if answer.question.type == "noul" else answer.question.type]


def _write(draw: ImageDraw.ImageDraw, corner: tuple[int, int], choices: list[str], size: int, colour: str) -> None:
    """The first of the texts that some font has every letter of, cut to one line."""
    texts = (" ".join(text[:MOST_LETTERS].split()) for text in choices)
    text, font = next((text, font) for text in texts for font in _fonts(size) if _can_draw(font, text))
    while font.getlength(text) > SIZE[0] - MARGIN - corner[0]:
        text = text.removesuffix("...")[:-1].rstrip() + "..."
    draw.text(corner, text, colour, font)


def _can_draw(font: Any, text: str) -> bool:
    missing = bytes(font.getmask(NO_SUCH_LETTER))
    return all(bytes(font.getmask(letter)) != missing for letter in set(text) if not letter.isascii())


def _fonts(size: int) -> Iterator[Any]:
    yield ImageFont.load_default(size)
    for path in _system_fonts():
        yield ImageFont.truetype(path, size)


@cache
def _system_fonts() -> list[Any]:
    paths = []
    for name in FONTS:
        with suppress(OSError):
            paths.append(ImageFont.truetype(name).path)
    return paths
