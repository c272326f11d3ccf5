"""The model of a job that keeps plain answers, and applies lessons when it reads them."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ..client import Client
from ..jobs.asking import answer_each
from ..protocol import InputError
from ..runtime.lessons import NO_FEATURES, Lessons
from ..runtime.resemblance import may_differ
from ..runtime.settings import Settings
from .options import open_model


class LazyModel:
    """It is loaded, or its cluster started, only when something needs it."""

    def __init__(
        self, source: Settings | Client, stack: ExitStack, ray: str | None = None, workers: int | None = None
    ) -> None:
        self._source, self._ray, self._workers, self._stack = source, ray, workers, stack
        self.warnings: Sequence[str] = ()

    def may_differ(self, identity: dict[str, Any]) -> bool:
        return isinstance(self._source, Client) or may_differ(self._source, identity)

    def go_on_in(self, dtype: str) -> None:
        if isinstance(self._source, Settings):
            self._source = self._source.going_on_in(dtype)

    def identity(self) -> dict[str, Any]:
        return self._opened.identity()

    def lessons(self) -> Lessons | None:
        if isinstance(self._source, Client):
            return self._source.lessons()
        if self._source.lessons and self._source.on_llama:
            raise InputError(NO_FEATURES)
        return Lessons.read(Path(self._source.lessons)) if self._source.lessons else None

    def answer_each(self, asked: Any) -> Any:
        return self._opened.answer_each(asked) if self._ray else answer_each(self._opened, asked)

    @cached_property
    def _opened(self) -> Any:
        """Without the lessons, which apply when an answer is read."""
        from ..jobs.batch.cluster import Cluster, connected

        source = replace(self._source, lessons=None) if isinstance(self._source, Settings) else self._source
        if self._ray and isinstance(source, Settings):
            return Cluster(self._stack.enter_context(connected(self._ray)), source, self._workers, self._ray != "local")
        model = open_model(source)
        self.warnings = model.warnings
        return model
