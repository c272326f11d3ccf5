"""Which upload a label file means by a path. Nothing else on the server is ever read."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from unicodedata import normalize

from ....protocol import InputError, quote
from ....protocol.views import split_page, with_page
from ..uploads import Upload

Parts = tuple[str, ...]


class Matcher:
    """A browser sends folders only when a folder is dropped, so paths are compared from their ends.

    Each path is claimed first. An upload that two different paths claim is given to neither.
    """

    def __init__(self, uploads: Sequence[tuple[str, Upload]]) -> None:
        self._by_name: dict[Parts, list[tuple[Parts, Upload]]] = defaultdict(list)
        for name, upload in uploads:
            self._by_name[_parts(name)[-1:]].append((_parts(name), upload))
        self._claims: dict[str, dict[Parts, int]] = defaultdict(dict)
        self.is_claiming = True

    def find(self, named: str) -> Path:
        named, page = split_page(named)
        wanted = _parts(named)
        scored = [(_shared_end(wanted, parts), upload) for parts, upload in self._by_name[wanted[-1:]]]
        if not scored:
            raise InputError("{name} is not among the pictures that you chose.", quote(named))
        best = max(score for score, _ in scored)
        upload, *rivals = [upload for score, upload in scored if score == best]
        claims = self._claims[upload.id]
        claims[wanted] = best
        is_contested = any(score >= best for other, score in claims.items() if other != wanted)
        if not self.is_claiming and (rivals or is_contested):
            raise InputError(
                "Several pictures are named {name}. Drop the folder that holds them, so that their paths come too.",
                quote(wanted[-1]),
            )
        return Path(with_page(str(upload.path), page))


def _parts(path: str) -> Parts:
    return PureWindowsPath(normalize("NFC", path)).parts  # which knows both separators


def _shared_end(one: Parts, other: Parts) -> int:
    pairs = zip(reversed(one), reversed(other), strict=False)
    return next((count for count, (a, b) in enumerate(pairs) if a != b), min(len(one), len(other)))
