"""Indexing: a vector for each picture that has none yet, and all of them as one matrix."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from typing import Protocol

import numpy as np
from PIL import Image

from ...media.decoded import Budget
from ...media.reading import read_media
from ...protocol import InputError, message_of
from ...store import vectors
from ...store.database import Database, key_of
from ...store.vectors import Content
from ..asking import Failure, attempt
from .pictures import THE_FILE, Pictures

SEEN = Budget(pixels=256 * 256, frames=3)  # a video counts as its middle frame
DECODERS = 4


class Encoder(Protocol):
    fingerprint: str

    @property
    def at_once(self) -> int: ...
    def pictures(self, pictures: Sequence[Image.Image]) -> np.ndarray: ...
    def sentence(self, text: str) -> np.ndarray: ...


OpenEncoder = Callable[[], Encoder]


@dataclass(frozen=True)
class Indexed:
    vectors: np.ndarray  # (pictures, width), with zeros for those that cannot be read
    query: np.ndarray  # (width,)


class Index:
    """Making one loads nothing but what is stored. `sentences` have a weight each: above 0 for what is wanted."""

    def __init__(self, store: Database, encoder: Encoder, pictures: Pictures, sentences: Mapping[str, float]) -> None:
        self._store, self._encoder, self._pictures = store, encoder, pictures
        self._key = key_of(encoder.fingerprint)
        query = np.sum([weight * self._sentence(text) for text, weight in sentences.items()], axis=0)
        self.indexed = Indexed(np.zeros((len(pictures), len(query)), np.float32), query)
        is_new = np.ones(len(pictures), bool)
        for content, vector in vectors.read_vectors(store, self._key, pictures.contents):
            if (number := pictures.numbers.get(content)) is not None:
                is_new[number] = False
                self._take(number, vector)
        self.new: list[int] = np.flatnonzero(is_new).tolist()

    def fill(self) -> Iterator[int]:
        """How many more are done, each time that they are safe."""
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
            item = self._pictures.item(number, THE_FILE)  # since an error is kept, for whatever name it has later
            frames = read_media(item, SEEN).frames
            return frames[len(frames) // 2]

        return attempt(middle_frame)

    def _encode(self, decoded: Mapping[int, Image.Image | Failure]) -> None:
        readable = {number: one for number, one in decoded.items() if isinstance(one, Image.Image)}
        made = dict(zip(readable, self._encoder.pictures([*readable.values()]), strict=True)) if readable else {}
        found: dict[Content, np.ndarray | str] = {}
        for number, one in decoded.items():
            if self._pictures.is_still_there(number, read_again=number not in made):
                vector = message_of(one) if isinstance(one, Exception) else made[number].astype(np.float16)
                found[self._pictures.contents[number]] = vector
                self._take(number, vector)
            elif number not in self._pictures.left_out:
                self._encode({number: self._decode(number)})  # from its next copy
        vectors.keep_vectors(self._store, self._key, found)

    def _take(self, number: int, vector: np.ndarray | str) -> None:
        if isinstance(vector, str):
            self._pictures.leave_out(number, vector)
        elif np.isfinite(vector).all():
            self.indexed.vectors[number] = vector

    def _sentence(self, text: str) -> np.ndarray:
        """As it is stored, so that a repeat ranks exactly alike."""
        content = f"sentence {key_of(text)}", 0
        known = dict(vectors.read_vectors(self._store, self._key, [content]))
        if content not in known:
            known[content] = self._encoder.sentence(text).astype(np.float16)
            if not np.isfinite(known[content]).all():
                raise InputError("The index's model gives numbers that are not finite.")
            vectors.keep_vectors(self._store, self._key, known)
        return known[content].astype(np.float32)
