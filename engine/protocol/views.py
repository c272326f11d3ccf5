"""Which page and which part of a file the model is to see, and how finely."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any, NamedTuple

from .errors import InputError
from .messages import quote

FARTHEST = 10**9  # pixels or pages
NAMED_PAGE = re.compile(r"(.+)#page=(\d{1,9})", re.DOTALL)


class Region(NamedTuple):
    """In pixels of the upright picture, from its top left."""

    x: int
    y: int
    width: int
    height: int

    def __str__(self) -> str:
        return ",".join(map(str, self))

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height

    @property
    def corners(self) -> tuple[int, int, int, int]:
        return self.x, self.y, self.x + self.width, self.y + self.height


@dataclass(frozen=True)
class View:
    region: Region | None = None
    page: int | None = None  # from 1
    tiles: bool = True
    max_tokens: int | None = None  # below the model's own image budget

    @classmethod
    def of(cls, region: Any = None, page: Any = None, tiles: Any = True, max_tokens: Any = None) -> "View":
        for key, number in {"page": page, "max_tokens": max_tokens}.items():
            if number is not None and (type(number) is not int or not 0 < number <= FARTHEST):
                raise InputError("{key} must be a whole number above 0, not {found}.", quote(key), quote(number))
        if tiles is not None and not isinstance(tiles, bool):
            raise InputError('"tiles" must be true or false, not {found}.', quote(tiles))
        return cls(parse_region(region), page, tiles is not False, max_tokens)

    def to_dict(self) -> dict[str, Any]:
        """As keys of a media item, without those at their defaults."""
        chosen = {one.name: getattr(self, one.name) for one in fields(self) if getattr(self, one.name) != one.default}
        return chosen | ({"region": list(self.region)} if self.region else {})


WHOLE = View()


def parse_region(given: Any) -> Region | None:
    """Four numbers, typed or in a list, or a browser driver's box with the keys x, y, width and height."""
    if given is None or (isinstance(given, str) and not given.strip()):
        return None
    try:
        if isinstance(given, str):
            numbers = [float(part) for part in re.split(r"[\s,;，]+", given.strip(" ()[]"))]
        elif isinstance(given, Mapping):
            numbers = [given[key] for key in Region._fields]
        else:
            numbers = list(given)
        if len(numbers) == 4 and all(_is_coordinate(number) for number in numbers):
            is_in_fractions = any(0 < side < 1 for side in numbers[2:])
            if not is_in_fractions:
                return Region(*(round(float(number)) for number in numbers))
    except (ValueError, TypeError, KeyError, OverflowError):
        pass
    raise InputError("A region is x, y, width and height in pixels, such as 0,100,640,480, not {found}.", quote(given))


def _is_coordinate(number: Any) -> bool:
    return isinstance(number, Real) and not isinstance(number, bool) and abs(float(number)) <= FARTHEST


def split_page(path: str) -> tuple[str, int | None]:
    """`report.pdf#page=2` names a page, unless a file has that very name."""
    named = NAMED_PAGE.fullmatch(path)
    if named is None or os.path.exists(path):  # noqa: PTH110 (it may be too long for a path)
        return path, None
    if not int(named[2]):
        raise InputError("Pages count from 1, so there is no {path}.", quote(path, 200))
    return named[1], int(named[2])


def with_page(path: str, page: int | None) -> str:
    return path if page is None else f"{path}#page={page}"


@dataclass(frozen=True)
class Pages:
    """As in `--pages 1,3-5`. A range with no end goes on to the last page."""

    ranges: Sequence[tuple[int, int | None]]

    @classmethod
    def parse(cls, text: str) -> "Pages":
        if text.strip().lower() == "all":
            return cls([(1, None)])
        ranges = []
        for part in re.split("[,，]", text):
            found = re.fullmatch(r"\s*(\d{1,9})\s*(?:([-–])\s*(\d{1,9})?\s*)?", part)
            if found is None or not 0 < int(found[1]) <= int(found[3] or found[1]):
                raise InputError("Pages count from 1, and are given as 1,3-5 or as all, not as {found}.", quote(text))
            is_open = found[2] and not found[3]
            ranges.append((int(found[1]), None if is_open else int(found[3] or found[1])))
        return cls(ranges)

    def among(self, count: int) -> list[int]:
        """Of a file with so many. Of each range's pages that it lacks the first is kept, to get its error."""
        chosen: dict[int, None] = {}
        for first, last in self.ranges:
            last = count if last is None else min(last, count + 1)
            chosen |= dict.fromkeys(range(first, max(first, last) + 1))
        return list(chosen)
