"""What a search costs beside the model: `python -m tools.search_speed [index | scale | label]`.

index   pictures a second for 12-megapixel JPEGs, read, hashed, decoded and stored, against the bare encoder's rate
scale   the time until the first question, and the memory, with 10,000 and 100,000 stored vectors
label   with 100,000 stored vectors, the time for a label to re-rank the search, against that until its first question
"""

import multiprocessing
import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from engine.jobs.conditions import Condition
from engine.jobs.inputs import Inputs
from engine.jobs.search.find import find
from engine.media.signatures import SIDE
from engine.protocol import Answer, Result
from engine.store import vectors
from engine.store.database import Database, key_of
from engine.store.files import FileIndex
from engine.store.signatures import keep_signatures
from engine.store.store import Store
from tests.support.tables import DETAILS, ByContent
from tools.batch_scale import peak_megabytes

PHOTOS, WIDTH = 48, 768
WANTED = [Condition("A dog is visible")]


class Unasked(ByContent):
    """A model that ends the search at its first question."""

    def __init__(self, encoder: Any) -> None:
        super().__init__()
        self._encoder = encoder

    def open_index(self, name: str | None = None) -> Any:
        return self._encoder

    def answer_each(self, requests: Any, caller: Any = None) -> Any:
        next(iter(requests))
        raise TimeoutError


def inputs_in(folder: Path) -> tuple[Store, Inputs]:
    store = Store(Database(), vectors.open_cache())
    return store, Inputs.gather(FileIndex(store, Path.cwd().resolve()), [str(folder)])


def seconds_until_asked(folder: Path, encoder: Any) -> float:
    start = time.perf_counter()
    try:
        find(Unasked(encoder), *inputs_in(folder), WANTED, index_model="this one").run()
    except TimeoutError:
        return time.perf_counter() - start
    raise AssertionError("nothing was asked")


def index_rate(folder: Path) -> None:
    import torch
    import transformers

    from engine.diagnostics.scenes import photo
    from engine.runtime.hardware import Hardware
    from engine.runtime.index_model import INDEX_MODEL, IndexModel
    from engine.runtime.settings import Settings

    photo(4032, 3024).save(folder / "0.jpg", quality=92)
    for number in range(1, PHOTOS):
        (folder / f"{number}.jpg").write_bytes((folder / "0.jpg").read_bytes() + b"%d" % number)
    dtype = Hardware.choose(Settings(device="cpu")).placement.dtype
    bare, ours = transformers.AutoModel.from_pretrained(INDEX_MODEL, dtype=dtype), IndexModel(device="cpu")
    ours.pictures([photo(64, 64)])
    ours.sentence("warm up")
    times = []
    with torch.inference_mode():
        for _ in range(4):
            start = time.perf_counter()
            bare.get_image_features(pixel_values=torch.zeros(8, 3, 224, 224, dtype=dtype))
            times.append((time.perf_counter() - start) / 8)
    each = seconds_until_asked(folder, ours) / PHOTOS
    print(f"{each:.3f} s a photo, and the bare encoder {min(times):.3f} s: {min(times) / each:.0%} of its rate")


class Stored:
    """An encoder that has nothing new to do."""

    fingerprint, at_once = "stored", 8

    def sentence(self, text: str) -> np.ndarray:
        return np.random.default_rng(len(text)).normal(size=WIDTH) / WIDTH**0.5


def store_vectors(folder: Path, count: int) -> None:
    for number in range(count):
        (folder / f"{number // 1000}").mkdir(exist_ok=True, parents=True)
        (folder / f"{number // 1000}" / f"{number}.jpg").write_text(str(number))
    store, inputs = inputs_in(folder)
    contents, chance = [picture.content for picture in inputs.read_all()], np.random.default_rng(0)
    for start in range(0, count, 5000):
        made = {content: chance.normal(size=WIDTH) / WIDTH**0.5 for content in contents[start : start + 5000]}
        vectors.keep_vectors(store.cache, key_of(Stored.fingerprint), made)


def until_the_first_question(folder: Path) -> tuple[float, float]:
    return seconds_until_asked(folder, Stored()), peak_megabytes()


def apart(*call: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(*call).result()


def scale(folder: Path) -> None:
    for count in (10_000, 100_000):
        os.environ["JEVLENS_CACHE_DIR"] = str(folder / f"cache-{count}")
        apart(store_vectors, folder / str(count), count)
        seconds, megabytes = min(apart(until_the_first_question, folder / str(count)) for _ in range(2))
        print(f"{count:,} vectors: {seconds:.2f} s until the first question, in {megabytes:.0f} MB")


class Guessing(Unasked):
    """A model that answers at random, without opening the file."""

    def answer_each(self, requests: Any, caller: Any = None) -> Any:
        chance = np.random.default_rng(0)
        for tag, _ in requests:
            answer = Answer.from_logits(WANTED[0].parsed().question, [[chance.normal(-1, 2), 0]], 1)
            usage = {"input_tokens": 0, "output_tokens": 0}
            yield tag, Result(model="m", answers={"q1": answer}, usage=usage, jevlens=DETAILS)


def label(folder: Path) -> None:
    store_vectors(folder / "photos", 100_000)
    start = min(seconds_until_asked(folder / "photos", Stored()) for _ in range(2))
    store, inputs = inputs_in(folder / "photos")
    search = find(Guessing(Stored()), store, inputs, WANTED)
    search.run()
    ranking, times = search.ranking(), []
    for count in range(20):
        (picture,) = ranking.pictures(ranking.to_label(1))
        began = time.perf_counter()
        store.label(picture, "", "", search.filters[0].question, count % 2)
        keep_signatures(store.work, "", {picture.content: np.zeros((SIDE, SIDE, 3), np.uint8)})  # its file is no photo
        search.read_labels()
        ranking = search.ranking()
        search.result(ranking)
        ranking.to_label(4)
        times.append(time.perf_counter() - began)
    print(f"A label: {np.median(times):.3f} s at the median and {max(times):.3f} s at most. The start: {start:.2f} s")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["scale", "label", "index"]:  # a child inherits the peak memory that the index leaves
        with tempfile.TemporaryDirectory() as temporary:
            os.environ["JEVLENS_CACHE_DIR"] = str(Path(temporary, ".cache"))
            {"index": index_rate, "scale": scale, "label": label}[part](Path(temporary))
