"""`Job`: long work as short steps, between which a door can show progress or stop."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from typing import Generic, NamedTuple, TypeVar

from ..protocol import Message

Outcome = TypeVar("Outcome")

READING = Message("Reading the files")
INDEXING = Message("Indexing")
ASKING = Message("Asking the model")
REFINING = Message("Finding the edges")  # of a timeline's spans


class Progress(NamedTuple):
    done: int
    total: int
    stage: str = ASKING
    notes: Sequence[str] = ()  # for the user to hear now, and not only at the end
    warnings: Sequence[str] = ()


class Job(ABC, Generic[Outcome]):
    @abstractmethod
    def steps(self) -> Generator[Progress]:
        """Do the work. All that is done is stored before each step, so closing the generator loses nothing."""

    @abstractmethod
    def result(self) -> Outcome:
        """Return the result, as far as the steps have come."""

    def run(self, show: Callable[[Iterator[Progress]], Iterator[Progress]] = iter) -> Outcome:
        """Take every step, through `show`, and return the result."""
        with closing(self.steps()) as steps:
            deque(show(steps), maxlen=0)
        return self.result()
