"""A quicker start and exit, for the processes that are ours alone."""

import atexit
import gc


def collect_less_often() -> None:
    """torch, transformers and a tokenizer make millions of lasting objects. Searching them is a quarter of a start."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
