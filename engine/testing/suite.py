"""What the pytest fixture gives a test."""

import itertools
import os
import re
import warnings
from collections.abc import Sequence
from pathlib import Path

from ..api.engine import Engine
from ..api.lens import Lens
from ..client.connection import Connection
from ..client.server_model import ServerModel
from ..jobs.check import Checked
from ..model import Model
from ..protocol import MediaItem
from ..protocol.checks import Statements
from ..runtime.lazy_model import LazyModel
from ..runtime.settings import Settings
from .records import Record, keep_pictures, keep_record, picture_of

EACH_WORKER = (
    "Each xdist worker loads a JevLens model of its own. To share one, run `jevlens serve` and set JEVLENS_SERVER."
)


class SuiteLens(Lens):
    """Pictures that are kept go into `folder`, and what the end of the run needs into `records`."""

    def __init__(
        self,
        folder: Path,
        records: Path,
        is_one_of_several: bool = False,
        keeps_passing: bool = False,
        is_audited: bool = False,
    ) -> None:
        server = os.environ.get("JEVLENS_SERVER")
        super().__init__(
            ServerModel(Connection(server, os.environ.get("JEVLENS_API_KEY")))
            if server
            else LazyModel(Settings.from_environment(), self._load)
        )
        self.folder, self._records, self._is_one_of_several = folder, records, is_one_of_several
        self._keeps_passing, self._is_audited, self.kept = keeps_passing, is_audited, 0

    def _load(self, settings: Settings) -> Model:
        if self._is_one_of_several:
            warnings.warn(EACH_WORKER, stacklevel=1)
        return Engine.from_settings(settings).local

    def _note(self, checked: Checked, statements: Statements, task: str, unlike: Sequence[MediaItem]) -> list[str]:
        test = os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" ")[0]
        narrow = list(map(str, statements.narrow(checked.judged)))
        held = [
            one.statement for one in checked.judged if one.expected == "yes" and one.probability >= statements.least
        ]
        pictures = [keep_pictures(self._records, some if self._is_audited else ()) for some in (checked.items, unlike)]
        keep_record(
            self._records, Record(test, task, statements.least, narrow, list(checked.cautions), held, *pictures)
        )
        if checked.verdict != "holds":
            return self._keep(checked.items, test)
        return self._keep(checked.items, f"{test}-passed") if self._keeps_passing else []

    def _keep(self, items: Sequence[MediaItem], test: str) -> list[str]:
        """A copy even of a file, which a later test may overwrite."""
        name, lines = re.sub(r"[^\w.-]+", "-", test.rpartition("/")[2]).strip("-")[-80:] or "check", []
        for picture in map(picture_of, items):
            paths = (self.folder / f"{name}-{number}.png" for number in itertools.count(1))
            try:
                self.folder.mkdir(parents=True, exist_ok=True)
                path = next(path for path in paths if not path.exists())
                picture.save(path, compress_level=3)
                lines.append(f"The picture that was judged: {path}")
                self.kept += 1
            except OSError as error:
                lines.append(f"The picture that was judged could not be kept: {error}")
        return lines
