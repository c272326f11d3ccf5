"""The result of a search, whether of pictures or of a table's answers."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from ..media.pictures import Content, Picture


class Match(NamedTuple):
    picture: Picture
    each: tuple[float, ...]  # the model's probability for each condition, or 1 if it was never asked
    is_by_label: bool = False  # without labels it would be no match

    @property
    def file(self) -> str:
        return self.picture.location

    @property
    def p(self) -> float:
        return self.each[0]

    def __repr__(self) -> str:
        return f"Match(file={self.file!r}, p={self.p:.3f})"


class Findings(NamedTuple):
    matches: Sequence[Match]  # best first, up to the limit
    files: int
    summary: str
    asked: int = 0  # pictures that this run gave the model
    unseen: int = 0  # files and pages that the model has never been asked about
    doubts: Sequence[str] = ()  # about how far the matches can be trusted
    failures: Sequence[str] = ()  # one for each file that is left out
    warnings: Sequence[str] = ()  # the model's
    unsure: Sequence[Match] = ()  # the model said yes, and the evidence does not bear it out
    overruled: Sequence[Picture] = ()  # they do not match because of a label, their own or another picture's
    overruled_elsewhere: Collection[Content] = ()  # the same for labelled pictures that were not looked through
    searched: Collection[Content] = ()  # every picture that was looked through
    beyond_limit: Sequence[Match] = ()
