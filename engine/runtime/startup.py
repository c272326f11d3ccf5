"""A quick and quiet start, for the processes that are ours alone."""

import atexit
import gc
import importlib.util
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..backends.declared import checked_model_type
from ..backends.llamacpp.process import find_program
from ..learning.calibration import Calibration
from ..protocol import Message
from ..store.lessons import Lessons
from .download import local_folder
from .settings import Settings
from .tuning import import_torch

# Where these are installed, transformers takes seconds to import them, for parts that we never run.
UNUSED = ("scipy", "sklearn", "torchao", "kernels")


def collect_less_often() -> None:
    """torch, transformers and a tokenizer make millions of lasting objects. Searching them is a quarter of a start."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def quiet_libraries() -> None:
    """Their warnings are addressed to us, not to the user. `PYTHONWARNINGS` and their own variables bring them back."""
    if not sys.warnoptions:
        warnings.simplefilter("ignore", append=True)  # last, so that a filter which was asked for still holds
    for variable in ("TRANSFORMERS_VERBOSITY", "HF_HUB_VERBOSITY"):
        os.environ.setdefault(variable, "error")


def check_files(settings: Settings) -> None:
    """What loading would refuse, as far as that shows without torch."""
    Calibration.given(settings.calibration)
    if settings.lessons:
        Lessons.read(Path(settings.lessons))
    if settings.gguf:
        find_program(settings.llama_server)
    if settings.adapter:
        local_folder(settings.adapter, Message("adapter"))
    folder = None if settings.model == "auto" else local_folder(settings.model)
    if folder:
        checked_model_type(folder, folder.resolve().name)


@contextmanager
def loading_quickly(settings: Settings) -> Iterator[None]:
    """Around the first import of torch and the loading of a model.

    Meanwhile the `UNUSED` seem not installed to whoever looks for them first. Any thread can still import them."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(interval / 10)  # or each weight would wait several times for the thread that imports
    may_hide = settings.weights == "full" and "transformers" not in sys.modules  # it remembers what it has found
    hidden, find_spec = [name for name in UNUSED if may_hide and name not in sys.modules], importlib.util.find_spec
    importlib.util.find_spec = lambda name, package=None: None if name in hidden else find_spec(name, package)
    is_first = "torch" not in sys.modules
    gc.disable()
    try:
        import_torch()
        yield
    finally:
        if is_first:  # nearly all that the imports made lasts, so it need never be searched
            gc.freeze()
        gc.enable()
        sys.setswitchinterval(interval)
        importlib.util.find_spec = find_spec
