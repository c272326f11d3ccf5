"""Indexing: a vector for each picture that has none yet, and all of them as one matrix."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from itertools import islice

import numpy as np
from PIL import Image

from ...media.decoded import Budget
from ...media.pictures import Content
from ...media.reading import read_media
from ...model import DECODERS, Encoder
from ...protocol import Failure, InputError, attempt, message_of
from ...store import vectors
from ...store.database import Database, key_of
from ..conditions import Filter
from .candidates import THE_FILE, Candidates
from .wording import caption_vector, weight_in_query

SEEN = Budget(pixels=256 * 256, frames=3)  # a video counts as its middle frame


@dataclass(frozen=True)
class Indexed:
    vectors: np.ndarray  # (rows, width), with zeros for a picture that has none
    query: np.ndarray  # (width,), for all the conditions together
    captions: Sequence[np.ndarray] = ()  # for each condition


class Index:
    """The vectors of a search's pictures. Making one only reads the stored ones, and `fill` encodes the rest."""

    def __init__(
        self,
        store: Database,
        encoder: Encoder,
        candidates: Candidates,
        filters: Sequence[Filter],
        rows: Mapping[Content, int],
    ) -> None:
        """`rows` numbers the candidates, and after them other pictures, whose vectors are only read."""
        self._store, self._encoder, self._candidates = store, encoder, candidates
        self._key = key_of(encoder.fingerprint)
        encode = cache(self._sentence)
        captions = [caption_vector(chosen, encode) for chosen in filters]
        query = np.array(list(map(weight_in_query, filters)), np.float32) @ captions
        self.indexed = Indexed(np.zeros((len(rows), len(query)), np.float32), query, captions)
        is_new = np.arange(len(rows)) < len(candidates)
        for content, vector in vectors.read_vectors(store, self._key, list(rows)):
            if (row := rows.get(content)) is not None and (is_new[row] or not isinstance(vector, str)):
                is_new[row] = False
                self._take(row, vector)
        self.new: list[int] = np.flatnonzero(is_new).tolist()

    def fill(self) -> Iterator[int]:
        """Encode and store the new pictures. Yields how many more are done after each batch."""
        at_once, waiting = self._encoder.at_once if self.new else 0, iter(self.new)
        with ThreadPoolExecutor(DECODERS) as decoders:
            coming: deque[tuple[int, Future[Image.Image | Failure]]] = deque()
            while True:
                for number in islice(waiting, 2 * at_once - len(coming)):
                    coming.append((number, decoders.submit(self._decode, number)))
                if not coming:
                    return
                some = [coming.popleft() for _ in range(min(at_once, len(coming)))]
                self._encode({number: decoded.result() for number, decoded in some})
                yield len(some)

    def _decode(self, number: int) -> Image.Image | Failure:
        def middle_frame() -> Image.Image:
            item = self._candidates.first(number).open(name=THE_FILE)  # since an error is kept under any later name
            frames = read_media(item, SEEN).frames
            return frames[len(frames) // 2]

        return attempt(middle_frame)

    def _encode(self, decoded: Mapping[int, Image.Image | Failure]) -> None:
        readable = {number: one for number, one in decoded.items() if isinstance(one, Image.Image)}
        made = dict(zip(readable, self._encoder.pictures([*readable.values()]), strict=True)) if readable else {}
        found: dict[Content, np.ndarray | str] = {}
        for number, one in decoded.items():
            if self._candidates.is_still_there(number, read_again=number not in made):
                vector = message_of(one) if isinstance(one, Exception) else made[number].astype(np.float16)
                found[self._candidates.contents[number]] = vector
                self._take(number, vector)
            elif number not in self._candidates.left_out:
                self._encode({number: self._decode(number)})  # from its next copy
        vectors.keep_vectors(self._store, self._key, found)

    def _take(self, number: int, vector: np.ndarray | str) -> None:
        if isinstance(vector, str):
            self._candidates.leave_out(number, vector)
        elif np.isfinite(vector).all():
            self.indexed.vectors[number] = vector

    def _sentence(self, text: str) -> np.ndarray:
        """Return a sentence's vector, rounded as it is stored, so that a repeat ranks exactly alike."""
        content = f"sentence {key_of(text)}", 0
        known = dict(vectors.read_vectors(self._store, self._key, [content]))
        if content not in known:
            known[content] = self._encoder.sentence(text).astype(np.float16)
            if not np.isfinite(known[content]).all():
                raise InputError("The index's model gives numbers that are not finite.")
            vectors.keep_vectors(self._store, self._key, known)
        return known[content].astype(np.float32)
