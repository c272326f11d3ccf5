"""The frame of each change, as a file."""

import logging
import re
from itertools import count
from pathlib import Path

from ..jobs.watch.sensors import Change
from ..protocol import InputError
from ..protocol.files import writing_to

log = logging.getLogger("jevlens")


def keep_picture(folder: Path, change: Change) -> str | None:
    """Returns its path. None is overwritten, and a disk that is full does not stop the watching."""
    if change.picture is None:
        return None
    words = re.findall(r"\w+", f"{change.name[:20]} {change.sensor.title[:30]} {change.state[:15]}")
    stem = "-".join([f"{change.time:%Y%m%d-%H%M%S}", *words])
    paths = (folder / (f"{stem}-{number}.jpg" if number > 1 else f"{stem}.jpg") for number in count(1))
    try:
        with writing_to(folder):
            folder.mkdir(parents=True, exist_ok=True)
            path = next(path for path in paths if not path.exists())
            with path.open("xb") as file:
                change.picture.save(file, "JPEG", quality=90)
    except InputError as error:
        log.warning("Warning: %s", error)
        return None
    return str(path)
