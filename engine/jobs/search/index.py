"""Indexing: a vector for each picture that has none yet, and all of them as one matrix."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice

import numpy as np
from PIL import Image

from ...media.decoded import Budget
from ...media.pictures import Content
from ...media.reading import read_media
from ...model import DECODERS, Encoder
from ...protocol import Failure, InputError, as_entry, attempt, message_of
from ...protocol.options import option_names
from ...store import vectors
from ...store.database import Database, key_of
from ..conditions import Filter
from .candidates import THE_FILE, Candidates

SEEN = Budget(pixels=256 * 256, frames=3)  # a video counts as its middle frame
UNWANTED_WEIGHT = -0.3  # in the index's query. An embedding knows far better what is there than what is not


@dataclass(frozen=True)
class Indexed:
    vectors: np.ndarray  # (pictures, width), with zeros for those that cannot be read
    query: np.ndarray  # (width,)


class Index:
    """The vectors of a search's pictures. Making one only reads the stored ones, and `fill` encodes the rest."""

    def __init__(
        self, store: Database, encoder: Encoder, candidates: Candidates, sentences: Mapping[str, float]
    ) -> None:
        self._store, self._encoder, self._candidates = store, encoder, candidates
        self._key = key_of(encoder.fingerprint)
        query = np.sum([weight * self._sentence(text) for text, weight in sentences.items()], axis=0)
        self.indexed = Indexed(np.zeros((len(candidates), len(query)), np.float32), query)
        is_new = np.ones(len(candidates), bool)
        for content, vector in vectors.read_vectors(store, self._key, candidates.contents):
            if (number := candidates.numbers.get(content)) is not None:
                is_new[number] = False
                self._take(number, vector)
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
            item = self._candidates.first(number).open(
                name=THE_FILE
            )  # since an error is kept, for whatever name it has later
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


def sentences_for(filters: Sequence[Filter]) -> dict[str, float]:
    """Return what to tell the index, with a weight for each sentence."""
    sentences = {}
    for chosen in filters:
        text, is_wanted = as_entry(chosen.question.instructions), chosen.wants_more
        if chosen.question.type == "noul" and chosen.option is not None:
            is_wanted = (chosen.option == 0) != chosen.is_turned
        elif chosen.question.type != "noul":
            text = f"{text} {option_names(chosen.question)[-1 if chosen.option is None else chosen.option]}"
            is_wanted = is_wanted if chosen.option is None else not chosen.is_turned
        sentences[text] = 1.0 if is_wanted else UNWANTED_WEIGHT
    return sentences
