"""What runs in a Ray actor: one model, made from settings and files that came over the network."""

import tempfile
import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import ray

from ..protocol import Failure, InputError, ModelError, ModelUnavailable, Request, Result, attempt
from ..runtime.settings import Settings
from ..runtime.startup import collect_less_often, loading_quickly

# For each setting that names a file or folder: its name, and each of its files as references to pieces.
Parcels = Mapping[str, tuple[str, Mapping[str, Sequence[Any]]]]


class Worker:
    """It loads at its first call and not when it is made, so that Ray counts a crash against that call's retries."""

    def __init__(self, settings: Settings, parcels: Parcels, threads: int) -> None:
        self._arguments, self._loading = (settings, parcels, threads), threading.Lock()
        self._model: Any = None

    def identity(self) -> dict[str, Any] | Failure:
        with self._loading:
            if self._model is None:
                self._model = attempt(partial(self._load, *self._arguments))
                self._identity = self._model if isinstance(self._model, Failure) else self._model.identity()
        return self._identity

    def answer(self, request: Request | Failure, identity: dict[str, Any]) -> Result | Failure:
        if isinstance(request, Exception):
            return request
        if self.identity() != identity:
            return ModelUnavailable("The workers loaded different models. Give --model and --max-image-tokens.")
        try:
            return self._model.decide(request)
        except (InputError, ModelError) as error:
            return error

    def _load(self, settings: Settings, parcels: Parcels, threads: int) -> Any:
        collect_less_often()
        self._folder = tempfile.TemporaryDirectory(prefix="jevlens-")
        for field, (name, files) in parcels.items():
            root = Path(self._folder.name, field)
            for relative, pieces in files.items():
                (root / relative).parent.mkdir(parents=True, exist_ok=True)
                with (root / relative).open("wb") as file:
                    file.writelines(map(ray.get, pieces))
            settings = replace(settings, **{field: str(root / name)})  # type: ignore[arg-type]
        with loading_quickly(settings):
            import torch

            from ..runtime.local_model import LocalModel

            torch.set_num_threads(threads)
            return LocalModel.from_settings(settings)
