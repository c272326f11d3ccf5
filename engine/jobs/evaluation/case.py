"""One picture with its labels."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...learning.targets import Target
from ...read_ahead import BuildRequest


@dataclass(frozen=True)
class Case:
    """One state and its labels, which share a prefix. The request names its questions 0, 1, ... in their order."""

    picture: str  # all cases of one picture are held out together
    labels: Sequence[Target]
    build: BuildRequest
    task: str = ""
    region: str = ""
    digest: str | None = None  # of its file, where a table's id says
