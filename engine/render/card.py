"""A result as the picture that a chat shows beside its link."""

import io
import math
from collections.abc import Iterator, Sequence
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


def card(results: Sequence[Result], pictures: Sequence[Image.Image], language: str) -> bytes:
    """Return a JPEG of the pictures and the first verdicts. Text that no font here can draw is given by its number."""
    image = Image.new("RGB", SIZE, PAPER)
    if pictures:
        image.paste(_montage(pictures))
    draw, left = ImageDraw.Draw(image), MARGIN + (PICTURE_WIDTH if pictures else 0)
    for place, name in enumerate(list(results[0].answers)[:ROWS]):
        answers, top = words.answers_to(name, results), MARGIN + place * ROW_HEIGHT
        _write(draw, (left, top), [words.title(name, answers[0]), f"Question {place + 1}"], 30, INK)
        if len(answers) > 1:
            lines = [" | ".join(each) for each in zip(*(_spellings(one, language) for one in answers), strict=True)]
            _write(draw, (left, top + 44), lines, 34, HUES["close"] if words.differ(answers) else QUIET)
        else:
            lines = [
                f"{words.percent(max(answers[0].distribution))}  {one}" for one in _spellings(answers[0], language)
            ]
            _write(draw, (left, top + 44), lines, 42, _hue(answers[0]))
    footer = Message("JevLens · {model} · {count:,} answers", results[0].model, sum(len(r.answers) for r in results))
    _write(draw, (left, SIZE[1] - 2 * MARGIN + 10), [translate(footer, language), footer, "JevLens"], 24, QUIET)
    jpeg = io.BytesIO()
    image.save(jpeg, "JPEG", quality=88)
    return jpeg.getvalue()


def summary(results: Sequence[Result], language: str = ENGLISH) -> str:
    """Return the same verdicts as a line of text."""

    def line(name: str) -> str:
        answers = words.answers_to(name, results)
        verdicts = [f"{_spellings(one, language)[0]} {words.percent(max(one.distribution))}" for one in answers]
        return f"{words.title(name, answers[0])[:MOST_LETTERS]} → {' | '.join(verdicts)}"

    return " · ".join(map(line, list(results[0].answers)[:ROWS]))


def _spellings(answer: Answer, language: str) -> list[str]:
    """Return the verdict in the reader's language, in English, and as a number."""
    verdict = words.option_names(answer)[answer.likeliest]
    return [translate(verdict, language), verdict, f"option {answer.likeliest + 1}"]


def _montage(pictures: Sequence[Image.Image]) -> Image.Image:
    """Return the pictures in the grid that shows the first of them largest."""

    def cell(columns: int) -> tuple[int, int]:
        return PICTURE_WIDTH // columns, SIZE[1] // math.ceil(len(pictures) / columns)

    def scale(columns: int) -> float:
        return min(room / side for room, side in zip(cell(columns), pictures[0].size, strict=True))

    columns = max(range(1, len(pictures) + 1), key=scale)
    width, height = cell(columns)
    gap = 6 if len(pictures) > 1 else 0
    sheet = Image.new("RGB", (PICTURE_WIDTH, SIZE[1]), BEHIND_PICTURE)
    for place, picture in enumerate(pictures):
        fitted = ImageOps.pad(picture, (width - gap, height - gap), color=BEHIND_PICTURE)
        sheet.paste(fitted, (place % columns * width + gap // 2, place // columns * height + gap // 2))
    return sheet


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
