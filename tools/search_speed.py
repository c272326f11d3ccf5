"""What a search costs beside the model: `python -m tools.search_speed [index | scale]`.

index   pictures a second for 12-megapixel JPEGs, read, hashed, decoded and stored, against the bare encoder's rate
scale   the time until the first question, and the memory, with 10,000 and 100,000 stored vectors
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

from engine.jobs.asking import Asked
from engine.jobs.search.conditions import Wanted, filters_for
from engine.jobs.search.folders import batch_for, pictures_in
from engine.jobs.search.run import Search
from engine.store import vectors
from engine.store.database import key_of
from tools.batch_scale import peak_megabytes

PHOTOS, WIDTH = 48, 768
FILTERS = filters_for([Wanted("A dog is visible")])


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
    start, cache = time.perf_counter(), vectors.cache_store()
    *_, (done, _) = Search(pictures_in(cache, [str(folder)]), FILTERS).index_steps(cache, lambda: ours)
    each = (time.perf_counter() - start) / done
    print(f"{each:.3f} s a photo, and the bare encoder {min(times):.3f} s: {min(times) / each:.0%} of its rate")


class Stored:
    """An encoder that has nothing new to do."""

    fingerprint, at_once = "stored", 8

    def sentence(self, text: str) -> np.ndarray:
        return np.ones(WIDTH) / WIDTH**0.5


def store_vectors(folder: Path, count: int) -> None:
    for number in range(count):
        (folder / f"{number // 1000}").mkdir(exist_ok=True, parents=True)
        (folder / f"{number // 1000}" / f"{number}.jpg").write_text(str(number))
    cache, chance = vectors.cache_store(), np.random.default_rng(0)
    contents = pictures_in(cache, [str(folder)]).contents
    for start in range(0, count, 5000):
        made = {content: chance.normal(size=WIDTH) / WIDTH**0.5 for content in contents[start : start + 5000]}
        vectors.keep_vectors(cache, key_of(Stored.fingerprint), made)


def until_the_first_question(folder: Path) -> tuple[float, float]:
    def first_question(asked: Any) -> Any:
        next(iter(asked))
        raise TimeoutError

    start, cache = time.perf_counter(), vectors.cache_store()
    search = Search(pictures_in(cache, [str(folder)]), FILTERS)
    assert list(search.index_steps(cache, Stored)) == [(0, 0)]
    try:
        list(search.steps(batch_for(cache, Asked("", search.questions), {"model": "none"}, None), first_question))
    except TimeoutError:
        return time.perf_counter() - start, peak_megabytes()
    raise AssertionError("nothing was asked")


def apart(*call: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(*call).result()


def scale(folder: Path) -> None:
    for count in (10_000, 100_000):
        os.environ["JEVLENS_CACHE_DIR"] = str(folder / f"cache-{count}")
        apart(store_vectors, folder / str(count), count)
        seconds, megabytes = min(apart(until_the_first_question, folder / str(count)) for _ in range(2))
        print(f"{count:,} vectors: {seconds:.2f} s until the first question, in {megabytes:.0f} MB")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["index", "scale"]:
        with tempfile.TemporaryDirectory() as temporary:
            os.environ["JEVLENS_CACHE_DIR"] = str(Path(temporary, ".cache"))
            {"index": index_rate, "scale": scale}[part](Path(temporary))
