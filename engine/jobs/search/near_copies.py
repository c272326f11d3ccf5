"""Which of a search's pictures are near copies of a labelled one. Only the few likeliest are decoded and compared."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np

from ...media.pictures import Content
from ...media.signatures import is_near_copy, outline_of, signature_of
from ...model import DECODERS
from ...protocol import InputError, Region
from ...store.signatures import keep_signatures, read_signatures
from ...store.store import Store
from .candidates import Candidates

MOST_COMPARED = 40  # with one label
LEAST_AGREEMENT = 0.75  # of the index's vectors, or of the signatures' outlines


class NearCopies:
    def __init__(
        self,
        store: Store,
        candidates: Candidates,
        contents: Sequence[Content],
        region: Region | None,
        vectors: np.ndarray | None,
    ) -> None:
        """Pictures go by their rows in `contents`, which starts with the candidates. `vectors` has the same rows."""
        self._store = store
        self._candidates = candidates
        self._contents = contents
        self._region = region
        self._vectors = vectors
        self._signatures: dict[int, np.ndarray | None] = {}
        self._outlines: dict[int, np.ndarray] = {}
        self._neighbours: dict[int, list[int]] = {}  # by the index
        self._compared: dict[tuple[int, int], bool] = {}

    def of(self, labelled: Sequence[int], seen: Sequence[int]) -> dict[int, list[int]]:
        """Return each labelled picture's near copies. One without a vector is compared only with those `seen`."""
        self._read(labelled, are_labelled=True)
        labelled = [row for row in labelled if row in self._outlines]
        likely = self._by_index(labelled)
        likely |= self._by_outline([row for row in labelled if row not in likely], seen)
        self._read(sorted({other for others in likely.values() for other in others}), are_labelled=False)
        return {row: [other for other in others if self._is_copy(row, other)] for row, others in likely.items()}

    def _by_index(self, labelled: Sequence[int]) -> dict[int, list[int]]:
        if self._vectors is None:
            return {}
        known = [row for row in labelled if self._vectors[row].any()]
        new = [row for row in known if row not in self._neighbours]
        agreements = self._vectors[new] @ self._vectors[: len(self._candidates)].T
        self._neighbours.update(zip(new, map(_closest, agreements), strict=True))
        return {row: self._neighbours[row] for row in known}

    def _by_outline(self, labelled: Sequence[int], seen: Sequence[int]) -> dict[int, list[int]]:
        if not labelled:
            return {}
        self._read(seen, are_labelled=False)
        seen = [row for row in seen if row in self._outlines]
        outlines = np.array([self._outlines[row] for row in seen])
        return {row: [seen[at] for at in _closest(outlines @ self._outlines[row])] for row in labelled if seen}

    def _is_copy(self, row: int, other: int) -> bool:
        if (row, other) not in self._compared:
            first, second = self._signatures[row], self._signatures[other]
            self._compared[row, other] = (
                row != other and first is not None and second is not None and is_near_copy(first, second)
            )
        return self._compared[row, other]

    def _read(self, rows: Sequence[int], are_labelled: bool) -> None:
        """Get these pictures' signatures, from the store or else from their files."""
        region = str(self._region or "")
        home = self._store.work if are_labelled else self._store.cache
        new = {self._contents[row]: row for row in rows if row not in self._signatures}
        if not new and not are_labelled:
            return
        wanted = {self._contents[row]: row for row in rows} if are_labelled else new
        stored = read_signatures(home, region, list(wanted))
        missing = [row for content, row in wanted.items() if content not in stored]
        with ThreadPoolExecutor(DECODERS) as decoders:
            made = dict(zip(missing, decoders.map(self._decode, missing), strict=True))
        if are_labelled or self._store.is_users:  # a table's own store should not grow by a search
            keep_signatures(home, region, {self._contents[row]: one for row, one in made.items() if one is not None})
        for content, row in new.items():
            signature = self._signatures[row] = stored.get(content, made.get(row))
            if signature is not None:
                self._outlines[row] = outline_of(signature)

    def _decode(self, row: int) -> np.ndarray | None:
        if row in self._signatures or row >= len(self._candidates):
            return self._signatures.get(row)
        picture = self._candidates.first(row)
        with suppress(InputError):
            signature = signature_of(picture.open(self._region))
            return signature if picture.is_unchanged() else None
        return None


def _closest(agreements: np.ndarray) -> list[int]:
    close = np.flatnonzero(agreements >= LEAST_AGREEMENT)
    return close[np.argsort(-agreements[close])[:MOST_COMPARED]].tolist()
