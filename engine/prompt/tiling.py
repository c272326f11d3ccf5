"""A long picture as tiles, as many and as fine as there is room for."""

import math
from dataclasses import replace

from ..media.decoded import Media, Shape
from ..media.reading import read_media
from ..media.regions import tile_count, tile_length, tiles_of
from ..protocol import MediaItem
from .sizes import Sizer

AROUND_A_TILE = 16  # tokens, at the most, for its markup and its place in the state
FEWEST_TOKENS = 16
SHARP = 0.9  # of its own length


def wants_tiles(item: MediaItem, whole: Media, sizer: Sizer) -> bool:
    is_long = whole.shape.times is None and tile_count(whole.full_size) > 1
    return item.view.tiles and is_long and 2 * max(sizer.measure(whole.shape).size) < max(whole.full_size)


def _worth_cutting(whole: Media, sizer: Sizer, budget: int) -> int:
    """Into square tiles, or into fewer if those are already seen at about their own size, as a thin banner's are."""
    (width, height), square = whole.full_size, tile_count(whole.full_size)
    for count in range(2, square):
        share = tile_length(count)
        size = (math.ceil(width * share), height) if width > height else (width, math.ceil(height * share))
        if max(sizer.measure(Shape(size, None, budget)).size) >= SHARP * max(size):
            return count
    return square


def tiles_within(item: MediaItem, whole: Media, sizer: Sizer, spare: int) -> list[Media]:
    """They take at most `spare` tokens more than the whole would. There are none if that allows no closer look."""
    seen, budget = sizer.measure(whole.shape), min(sizer.image_tokens, item.view.max_tokens or sizer.image_tokens)
    room, most = seen.count + spare, _worth_cutting(whole, sizer, budget)
    sharp = read_media(item, replace(sizer.budget, pixels=most * sizer.budget.pixels))
    for count in range(most, 1, -1):
        each = room // count - AROUND_A_TILE
        if each < FEWEST_TOKENS:
            continue
        tiles = [tile.within(min(budget, each)) for tile in tiles_of(sharp, count)]
        sizes = [sizer.measure(tile.shape) for tile in tiles]
        tokens = sum(size.count for size in sizes)
        if seen.count < tokens <= room - count * AROUND_A_TILE:
            return tiles
    return []
