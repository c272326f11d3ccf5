"""A duration or a place in a video, however people type one. Every door reads them here."""

import math
import re
from datetime import timedelta
from numbers import Real
from unicodedata import normalize

from .errors import InputError
from .messages import quote

Time = float | str | timedelta  # a number is in seconds

UNITS = {
    **dict.fromkeys(["h", "hr", "hrs", "hour", "hours", "小时", "时"], 3600),
    **dict.fromkeys(["m", "min", "mins", "minute", "minutes", "分钟", "分"], 60),
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds", "秒钟", "秒"], 1),
    **dict.fromkeys(["ms", "毫秒"], 0.001),
}
# A comma is a decimal point unless three digits follow it, which could be a thousand.
NUMBER = r"(?:\d{1,7}(?:\.\d*|,\d\d?)?|\.\d+)(?:e[+-]?\d\d?)?"
CLOCK = re.compile(rf"(?:(?:(\d{{1,4}}):)?(\d{{1,4}}):)?({NUMBER}) ?s?")
PART = re.compile(rf"({NUMBER}) ?({'|'.join(sorted(UNITS, key=len, reverse=True))}) ?")


def seconds_in(given: object, name: str) -> float:
    """Return the seconds in a number, a timedelta, or text such as 90, 1:30, 30s or 1h30m. `name` is the field's."""
    seconds = math.nan
    if isinstance(given, str):
        seconds = _typed(" ".join(normalize("NFKC", given).lower().split()))
    elif isinstance(given, timedelta):
        seconds = given.total_seconds()
    elif isinstance(given, Real) and not isinstance(given, bool):
        seconds = float(given)
    if not 0 <= seconds < math.inf:
        raise InputError("{name} takes a time such as 90, 1:30, 30s or 2m, not {found}.", name, quote(given))
    return seconds


def _typed(text: str) -> float:
    """Return NaN for text that is no time."""
    if clock := CLOCK.fullmatch(text):
        return 3600 * int(clock[1] or 0) + 60 * int(clock[2] or 0) + _number(clock[3])
    if not text or PART.sub("", text):
        return math.nan
    return sum(_number(number) * UNITS[unit] for number, unit in PART.findall(text))


def _number(text: str) -> float:
    return float(text.replace(",", "."))
