"""What runs in a Ray actor: one engine, made from settings and files that came over the network."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import ray

from ...protocol.errors import InputError, ModelError
from ...protocol.result import Result
from ...protocol.types import Request
from ...runtime.settings import Settings
from ...runtime.startup import collect_less_often
from ..asking import Failure, attempt

# For each setting that names a file or folder: its name, and each of its files as references to pieces.
Parcels = Mapping[str, tuple[str, Mapping[str, Sequence[Any]]]]


class Worker:
    def load(self, settings: Settings, parcels: Parcels, threads: int) -> dict[str, Any] | Failure:
        """Returns the model's identity."""
        collect_less_often()
        import torch

        torch.set_num_threads(threads)
        self._folder = tempfile.TemporaryDirectory(prefix="jevlens-")
        for field, (name, files) in parcels.items():
            root = Path(self._folder.name, field)
            for relative, pieces in files.items():
                (root / relative).parent.mkdir(parents=True, exist_ok=True)
                with (root / relative).open("wb") as file:
                    file.writelines(map(ray.get, pieces))
            settings = replace(settings, **{field: str(root / name)})  # type: ignore[arg-type]
        if isinstance(engine := attempt(settings.load), Exception):
            return engine
        self._engine = engine
        return engine.identity()

    def answer(self, request: Request) -> Result | Failure:
        """Two of these run at once, so that one decodes while the other has the model."""
        try:
            return self._engine.decide(request)
        except (InputError, ModelError) as error:
            return error
