"""What the pytest fixture gives a test."""

import itertools
import os
import re
import warnings
from collections.abc import Sequence
from pathlib import Path

from .client import Client
from .lens import LazyLens, Lens
from .media.images import read_picture
from .media.reading import preview
from .protocol import MediaItem
from .runtime.settings import Settings

EACH_WORKER = (
    "Each xdist worker loads a JevLens model of its own. To share one, run `jevlens serve` and set JEVLENS_SERVER."
)
VIDEO_SIDE = 1600


class SuiteLens(LazyLens):
    def __init__(self, folder: Path, is_one_of_several: bool) -> None:
        super().__init__(self._open_lens)
        self._folder, self._is_one_of_several = folder, is_one_of_several

    def _open_lens(self) -> Lens:
        if os.environ.get("JEVLENS_SERVER"):
            return Client(os.environ["JEVLENS_SERVER"], os.environ.get("JEVLENS_API_KEY"))
        if self._is_one_of_several:
            warnings.warn(EACH_WORKER, stacklevel=1)
        from .runtime.engine import Engine

        return Engine.from_settings(Settings.from_environment())

    def _keep(self, items: Sequence[MediaItem]) -> list[str]:
        """A copy even of a file, which a later test may overwrite."""
        test = os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" ")[0].rpartition("/")[2]
        name, lines = re.sub(r"[^\w.-]+", "-", test).strip("-")[-80:] or "check", []
        for item in items:
            picture = preview(item, VIDEO_SIDE).picture if item.kind == "video" else read_picture(item, None).frames[0]
            paths = (self._folder / f"{name}-{number}.png" for number in itertools.count(1))
            try:
                self._folder.mkdir(parents=True, exist_ok=True)
                path = next(path for path in paths if not path.exists())
                picture.save(path, compress_level=3)
                lines.append(f"The picture that was judged: {path}")
            except OSError as error:
                lines.append(f"The picture that was judged could not be kept: {error}")
        return lines
