"""What `ask` and `check` are given to look at: pictures and browsers, or a state of one's own with pictures in it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ..media.browsers import BoxOnScreen, is_live
from ..media.sources import is_named_as_media, media_item, media_items
from ..protocol import MediaItem, Message, View, limits, quote
from ..protocol.states import new_placeholder

GivenRegion = Sequence[float] | Mapping[str, float] | None


class Subject:
    """What is asked about, which may be looked at more than once."""

    def __init__(self, media: Any, region: GivenRegion, tiles: bool) -> None:
        self._view = View.of(region, tiles=tiles)
        self._media = listed(media)
        self._boxes: dict[int, BoxOnScreen] = {}  # by place among the media
        if isinstance(region, Mapping):
            self._boxes = {place: BoxOnScreen(one, region) for place, one in enumerate(self._media) if is_live(one)}

    def items(self) -> list[MediaItem]:
        media, regions = list(self._media), {}
        for place, box in self._boxes.items():
            media[place], regions[place] = box.capture()
        items = media_items(media, self._view)
        for place, region in regions.items():
            items[place] = replace(items[place], view=replace(self._view, region=region))
        return items


def listed(media: Any) -> list[Any]:
    if media is None:
        return []
    return list(media) if isinstance(media, list | tuple) else [media]


def with_placeholders(state: Any, view: View) -> tuple[Any, dict[str, MediaItem], list[Message]]:
    """Return the state with a placeholder for each picture in it, those pictures, and warnings. A string is text."""
    warnings = []
    assets: dict[str, MediaItem] = {}

    def visit(value: Any, depth: int) -> Any:
        if depth > limits.NESTING:
            raise limits.too_deep(Message("The state"))
        if isinstance(value, Mapping):
            return {key: visit(child, depth + 1) for key, child in value.items()}
        if isinstance(value, list | tuple):
            return [visit(child, depth + 1) for child in value]
        if isinstance(value, str) and is_named_as_media(Path(value)) and os.path.isfile(value):  # noqa: PTH113
            warnings.append(
                Message("{name} in the state is only text. To show the picture, give a Path.", quote(value))
            )
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, Image.Image | np.ndarray | os.PathLike | bytes) or is_live(value):
            limits.check_media_count(len(assets) + 1)
            item = media_item(value, Message("picture {number}", len(assets) + 1), view)
            assets[placeholder := new_placeholder(item)] = item
            return placeholder
        return value

    return visit(state, 0), assets, warnings
