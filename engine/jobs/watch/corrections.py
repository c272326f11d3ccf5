"""Labels on a camera's frames. One decides the frames that show nearly the same, and no others."""

import weakref
from collections.abc import Callable, Sequence

import numpy as np

from ...media.signatures import is_same_view
from ...store import machine
from ...store.signatures import read_signatures
from ...store.store import USERS_WORK, Store
from .camera import Watched

MOST_LABELS = 200  # for each question: the newest


class LabelsOnceThere:
    """Gives the user's labels as soon as there are any, and creates nothing."""

    def __init__(self) -> None:
        self._path = machine.data_folder() / USERS_WORK
        self._store: Store | None = None

    def __call__(self) -> Store | None:
        if self._store is None and self._path.exists():
            self._store = Store.at(self._path)
            weakref.finalize(self, self._store.close)
        return self._store


class Corrections:
    def __init__(self, store: Callable[[], Store | None], task: str, questions: Sequence[Watched]) -> None:
        """`store` gives None while the user has no labels."""
        self._store = store
        self._task = task
        self._questions = questions
        self._changes = 0
        self._labels: dict[str, list[tuple[np.ndarray, int]]] = {}  # signatures and options, by the questions' keys

    def refresh(self) -> bool:
        """Read the labels again if any has changed, and return whether one has."""
        store = self._store()
        if store is None or (changes := store.work.counter("changes")) == self._changes:
            return False
        self._changes = changes
        for watched in self._questions:
            region = str(watched.view.region or "")
            labels = list(store.labels_for(self._task, region, watched.question).items())[-MOST_LABELS:]
            signatures = read_signatures(store.work, region, [content for content, _ in labels])
            self._labels[watched.key] = [(signatures[one], option) for one, option in labels if one in signatures]
        return True

    def option_for(self, key: str, signature: Callable[[], np.ndarray]) -> int | None:
        """Return the newest label of a frame like this one. An index would not do: to it, all frames look alike."""
        newest_first = reversed(self._labels.get(key, ()))
        return next((option for one, option in newest_first if is_same_view(one, signature(), True)), None)
