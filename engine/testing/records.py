"""A run's checks, in a folder, so that one process can report on those of all of xdist's workers."""

import json
import os
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from ..media.decoded import Media
from ..media.images import read_picture
from ..media.reading import preview
from ..protocol import MediaItem

VIDEO_SIDE = 1600


class Record(NamedTuple):
    test: str
    task: str
    least: float
    narrow: list[str]  # a line for each statement that only just held
    cautions: list[str]
    held: list[str]  # the `yes` statements that did
    pictures: list[str]  # for the audit: the files of what was judged
    unlike: list[str]


def picture_of(item: MediaItem) -> Image.Image:
    return preview(item, VIDEO_SIDE).picture if item.kind == "video" else read_picture(item, None).frames[0]


def keep_pictures(folder: Path, items: Sequence[MediaItem]) -> list[str]:
    """Each is named by its pixels."""
    folder.mkdir(0o700, parents=True, exist_ok=True)
    names = []
    for picture in map(picture_of, items):
        names.append(Media.of("", [picture], None, picture.size, ()).digest.hex()[:16] + ".png")
        picture.save(draft := folder / f"{os.getpid()}.draft", "PNG", compress_level=1)
        draft.replace(folder / names[-1])
    return names


def keep_record(folder: Path, record: Record) -> None:
    folder.mkdir(0o700, parents=True, exist_ok=True)
    (folder / f"{time.time_ns()}-{os.getpid()}.json").write_text(json.dumps(record))


def read_records(folder: Path) -> list[Record]:
    return [Record(*json.loads(path.read_text())) for path in sorted(folder.glob("*.json"))]
