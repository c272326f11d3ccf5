"""Which upload a label file means by a path. Nothing else on the server is ever read."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path, PureWindowsPath
from unicodedata import normalize

from ...protocol import InputError, quote
from ...protocol.views import split_page, with_page
from ..batch.batch import Batch
from ..batch.files import read_facts
from .labels import not_the_picture

Parts = tuple[str, ...]


class Matcher:
    """A browser sends folders only when a folder is dropped, so paths are compared from their ends.

    Each path is claimed first. An upload that two different paths claim is given to neither.
    """

    def __init__(self, uploads: Sequence[tuple[str, Path]]) -> None:
        self._by_name: dict[Parts, list[tuple[Parts, Path]]] = defaultdict(list)
        for name, upload in uploads:
            self._by_name[_parts(name)[-1:]].append((_parts(name), upload))
        self._claims: dict[Path, dict[Parts, int]] = defaultdict(dict)
        self.is_claiming = True

    def __call__(self, named: str) -> Path:
        named, page = split_page(named)
        wanted = _parts(named)
        scored = [(_shared_end(wanted, parts), upload) for parts, upload in self._by_name[wanted[-1:]]]
        if not scored:
            raise InputError("{name} is not among the pictures that you chose.", quote(named))
        best = max(score for score, _ in scored)
        upload, *rivals = [upload for score, upload in scored if score == best]
        claims = self._claims[upload]
        claims[wanted] = best
        is_contested = any(score >= best for other, score in claims.items() if other != wanted)
        if not self.is_claiming and (rivals or is_contested):
            raise InputError(
                "Several pictures are named {name}. Drop the folder that holds them, so that their paths come too.",
                quote(wanted[-1]),
            )
        return Path(with_page(str(upload), page))

    def in_table(self, batch: Batch) -> Callable[[str, str | None], Path]:
        """A row of our own table says which content it is about, whatever the upload is called."""
        by_digest = {read_facts(str(path)).digest: path for named in self._by_name.values() for _, path in named}

        def find(name: str, digest: str | None) -> Path:
            if digest is None:
                return self(name)
            if digest not in by_digest:
                self(name)  # which says if no upload has that name
                raise not_the_picture(name)
            return Path(with_page(str(by_digest[digest]), split_page(name)[1]))

        return find


def _parts(path: str) -> Parts:
    return PureWindowsPath(normalize("NFC", path)).parts  # which knows both separators


def _shared_end(one: Parts, other: Parts) -> int:
    pairs = zip(reversed(one), reversed(other), strict=False)
    return next((count for count, (a, b) in enumerate(pairs) if a != b), min(len(one), len(other)))
