"""A model that loads when it is first needed, so that a slip or a finished job costs no wait."""

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from ..learning.calibration import Calibration
from ..media.reading import check_readable
from ..model import Abilities, Encoder, Model, ModelProxy
from ..protocol import InputError, Message, PromptText, Question, Request, attempt
from ..store.lessons import NO_FEATURES, Lessons
from .download import fingerprint, local_folder
from .index_model import IndexModel
from .settings import Settings
from .startup import check_files, loading_quickly


def load_quickly(settings: Settings) -> Model:
    """Load a model in a process that is ours alone, where the imports may be tuned for a quick start."""
    check_files(settings)
    with loading_quickly(settings):
        from .local_model import LocalModel

        return LocalModel.from_settings(settings)


class LazyModel(ModelProxy):
    def __init__(self, settings: Settings, load: Callable[[Settings], Model]) -> None:
        self._settings = settings
        self._load = load
        self._loaded: Model | None = None
        self._lock = threading.Lock()

    @property
    def inner(self) -> Model:
        with self._lock:
            if self._loaded is None:
                self._loaded = self._load(self._settings)
            return self._loaded

    def check(self) -> None:
        check_files(self._settings)

    def load(self, first_requests: Iterable[Request] = ()) -> None:
        first_error = None
        for request in first_requests if self._loaded is None else ():
            error = attempt(partial(check_readable, request))
            if error is None:
                break
            first_error = first_error or error
        else:
            if first_error:
                raise first_error
        self.inner.load()

    def may_differ(self, identity: Mapping[str, Any]) -> bool:
        return _may_differ(self._settings, identity)

    def prefer_dtype(self, dtype: str) -> None:
        self._settings = self._settings.preferring_dtype(dtype)

    @property
    def abilities(self) -> Abilities:
        if self._loaded:
            return self._loaded.abilities
        return Abilities(maps=not self._settings.on_llama, features=not self._settings.on_llama, shows_input=True)

    @property
    def warnings(self) -> Sequence[str]:
        return self._loaded.warnings if self._loaded else ()

    def lessons(self) -> Lessons | None:
        if not self._settings.lessons:
            return None
        if self._settings.on_llama:
            raise InputError(NO_FEATURES)
        return Lessons.read(Path(self._settings.lessons))

    def doubts_about(self, questions: Iterable[Question]) -> list[Message]:
        lessons = self.lessons()
        return lessons.doubts_about(questions) if lessons else []

    def open_index(self, name: str | None = None) -> Encoder:
        return self._loaded.open_index(name) if self._loaded else IndexModel(name, self._settings.device)

    def prompt_text(self, request: Request) -> PromptText:
        """Return what the model would be shown, without downloading or loading its weights."""
        self.check()
        from .loading import prompt_text

        return prompt_text(request, self._settings)

    def serve(self, stopping: threading.Event) -> None:
        self.inner.serve(stopping)

    def close(self) -> None:
        if self._loaded:
            self._loaded.close()


def _may_differ(settings: Settings, identity: Mapping[str, Any]) -> bool:
    """Whether the settings may name another model. A default counts as the same, and only loading tells for sure."""
    if not identity:
        return True
    folder = None if settings.model == "auto" else local_folder(settings.model)
    base, _, adapter = identity["model"].partition("+")
    calibration, weights = (
        Calibration.given(settings.calibration),
        sorted(folder.glob("*.safetensors")) if folder else [],
    )
    if weights and not (adapter or settings.on_llama) and fingerprint(weights) != identity["checkpoint"]:
        return True
    name = folder.resolve().name if folder else settings.model
    return (
        (name not in ("auto", base) and not settings.on_llama)
        or bool(settings.adapter) != bool(adapter)
        or settings.max_image_tokens not in (None, identity["image budget"])
        or settings.weights != identity["rounding of the weights"]
        or (calibration is not None and dict(calibration.temperatures) != identity["calibration"])
    )
