"""Opening a file of labels on this machine's disk, which may be a table of this release or an earlier one."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path

from ..jobs.evaluation.cases import LabelSet, read_label_set
from ..jobs.evaluation.finders import DiskFinder
from ..protocol import Asked
from .folders import homes_for
from .tables import copy_of


@contextmanager
def open_label_set(path: Path, media_root: Path | None, asked: Asked) -> Iterator[LabelSet]:
    """Yield the file's cases. Nothing on the disk changes."""
    finder = DiskFinder.for_labels(path, media_root)
    sheet = copy_of(path, homes_for(path))
    with closing(sheet) if sheet else nullcontext():
        yield read_label_set(path, sheet, finder, asked.task, asked.questions, asked.view)
