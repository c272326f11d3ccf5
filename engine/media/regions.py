"""Parts of a picture: the region that was asked for, and the tiles of a long one."""

import math
from dataclasses import replace
from typing import NamedTuple

from ..protocol import InputError, MediaItem, Message, Region
from .decoded import Box, Media

LONG, MOST_TILES = 3, 16
OVERLAP = 1 / 8  # of a tile, so that a line of text or a banner is whole in at least one


class Crop(NamedTuple):
    region: Region
    box: Box
    notes: list[Message]


def crop_of(item: MediaItem, size: tuple[int, int]) -> Crop:
    """`size` is the upright picture's."""
    asked, shown = item.view.region or Region(0, 0, *size), "{}x{}".format(*size)
    left, top = max(asked.x, 0), max(asked.y, 0)
    right, bottom = min(asked.x + asked.width, size[0]), min(asked.y + asked.height, size[1])
    if right <= left or bottom <= top:
        raise InputError(
            "The region {region} is empty, or lies outside {name}, which is {size} pixels.",
            str(asked),
            item.name,
            shown,
        )
    region, notes = Region(left, top, right - left, bottom - top), []
    if region != asked:
        notes.append(
            Message(
                "The region {region} reaches outside {name}, which is {size} pixels, and was clipped to {clipped}.",
                str(asked),
                item.name,
                shown,
                str(region),
            )
        )
    return Crop(region, (left / size[0], top / size[1], right / size[0], bottom / size[1]), notes)


def tile_count(size: tuple[int, int]) -> int:
    """Of tiles that are about square. It is 1 for a picture that is not long."""
    if max(size) <= LONG * min(size):
        return 1
    return min(MOST_TILES, round((max(size) / min(size) - OVERLAP) / (1 - OVERLAP)))


def tile_length(count: int) -> float:
    """As a share of the picture's."""
    return 1 / (count - (count - 1) * OVERLAP)


def tiles_of(media: Media, count: int) -> list[Media]:
    (picture,), (left, top, right, bottom) = media.frames, media.box
    length = tile_length(count)
    tiles = []
    for number in range(count):
        start = number * length * (1 - OVERLAP)
        end = min(1, start + length)
        x0, y0, x1, y1 = (start, 0, end, 1) if picture.width > picture.height else (0, start, 1, end)
        corners = (
            int(x0 * picture.width),
            int(y0 * picture.height),
            math.ceil(x1 * picture.width),
            math.ceil(y1 * picture.height),
        )
        width, height = right - left, bottom - top
        box = left + x0 * width, top + y0 * height, left + x1 * width, top + y1 * height
        tile = picture.crop(corners)
        tiles.append(replace(Media.of(media.name, [tile], None, tile.size, (), box), number=media.number))
    return tiles
