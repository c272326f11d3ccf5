"""What spreadsheets make of cells that nobody has touched."""

import re
from functools import cache

from ..protocol.options import folded

NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?( ?%)?")
LIKE_A_DATE = re.compile(r"\d{1,4}([-/.:]\d{1,4}){1,2}")
LOCALES = ("en", "de", "fr", "es", "it", "pt", "nl", "ru")
TRUTHS = {"true": ("wahr", "vrai", "verdadero", "vero"), "false": ("falsch", "faux", "falso")}


def has_lost_letters(cell: str, written: str) -> bool:
    """Whether the cell is the written one with ? for each character that an ANSI code page lacks."""
    if "?" not in cell or written.isascii():
        return False
    letters = (re.escape(one) if one.isascii() else rf"(?:{re.escape(one)}|\?\??)" for one in written.strip())
    return bool(re.fullmatch("".join(letters), cell))


def has_lost_its_point(cell: str, written: str) -> bool:
    """Whether the cell is the written number, misread.

    Where a point groups thousands, as in German, 0.361864 is read as 361864 and saved as 361.864.
    """
    if not re.fullmatch(r"\d\.\d{6}", written) or not re.fullmatch(r"\d{1,3}([.,' ]?\d{3})*", cell):
        return False
    return int(re.sub(r"\D", "", cell)) == int(written.replace(".", ""))


def is_reformatted(cell: str, written: str) -> bool:
    """Whether it is the same text, read as a number, a truth value, a date or a time: 007 as 7, or 3-5 as 05-Mar."""
    cell, written = folded(cell), folded(written)
    if cell == written or cell in TRUTHS.get(written, ()):
        return True
    if NUMBER.fullmatch(cell) and NUMBER.fullmatch(written):
        return _value(cell) == _value(written)
    if not LIKE_A_DATE.fullmatch(written):
        return False
    wanted, parts = sorted(map(int, re.findall(r"\d+", written))), _date_parts(cell)
    # The spreadsheet may add a year, the first of the month or seconds, and may give a year its century.
    readings = [parts, parts[1:] if parts[:1] > [999] else parts[:-1]]
    readings += [[part % 100 for part in parts[:i] + parts[i + 1 :]] for i, part in enumerate(parts) if part == 1]
    return len(parts) > 1 and wanted in map(sorted, readings) and not NUMBER.fullmatch(cell)


def looks_like_a_date(cell: str) -> bool:
    return len(_date_parts(folded(cell))) > 1 and not NUMBER.fullmatch(cell)


def _value(number: str) -> float:
    return float(number.rstrip(" %").replace(",", ".")) / (100 if number.endswith("%") else 1)


def _date_parts(cell: str) -> list[int]:
    """Return a date's numbers, with a month's name as its number. There are none if it has any other word."""
    words = [word for word in re.findall(r"\d{1,4}|[^\W\d年月日]+", cell) if word not in ("am", "pm")]
    parts = [int(word) if word.isdecimal() else _months().get(word[:3], -1) for word in words]
    return [] if -1 in parts else parts


@cache
def _months() -> dict[str, int]:
    from babel.dates import get_month_names  # here, since few tables need it

    names = (get_month_names("abbreviated", locale=locale).items() for locale in LOCALES)
    return {"mrz": 3} | {folded(name)[:3]: number for pairs in names for number, name in pairs}
