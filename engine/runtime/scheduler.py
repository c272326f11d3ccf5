"""Whose step the model takes next. Fairness, cancelling and giving way all happen between steps."""

import threading
from collections import Counter, OrderedDict, deque
from collections.abc import Callable
from contextvars import Context, copy_context
from dataclasses import dataclass, field
from enum import Enum, IntEnum, auto
from typing import TypeVar

from ..model import Caller
from ..protocol import Cancelled

POLL_SECONDS = 0.05  # how soon a caller's leaving is noticed
ALIKE_UNDER_WAY = 4  # a request that has begun holds its prefix in memory, so only so many of like size take turns

Value = TypeVar("Value")


class Priority(IntEnum):
    WAITING = auto()
    JOB = auto()
    AHEAD = auto()


class StepState(Enum):
    MORE = auto()
    NEARLY_DONE = auto()  # it keeps the turn, so that a short request waits for the others only once
    DONE = auto()


@dataclass(eq=False)
class Task:
    step: Callable[[], StepState]
    caller: Caller
    priority: Priority
    tokens: int
    context: Context = field(default_factory=copy_context)  # ZeroGPU reads from it whose quota to charge
    started: bool = False
    done: bool = False
    error: Exception | None = None

    @property
    def size_class(self) -> tuple[Priority, int]:
        return self.priority, self.tokens.bit_length()


class Scheduler:
    """Visitors take turns, and so do the tasks of each. A lower priority runs only while no higher one can.

    Each caller takes its own steps when its turn comes, unless a thread takes them all in `serve`.
    """

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._changed = threading.Condition()
        self._queues: OrderedDict[tuple[Priority, str], deque[Task]] = OrderedDict()  # in the order of their turns
        self._stepping: threading.Thread | None = None
        self._servers = self._pauses = 0

    def __len__(self) -> int:
        with self._changed:
            return sum(map(len, self._queues.values()))

    def run(self, task: Task) -> None:
        """Returns when the task is done. Raises what a step raised, or `Cancelled` once the caller has left."""
        key = task.priority, task.caller.visitor
        with self._changed:
            self._queues.setdefault(key, deque()).append(task)
            self._changed.notify_all()
        try:
            while not task.done:
                if task.caller.has_left():
                    raise Cancelled
                self._step_or_wait(lambda next_task: next_task is task and not self._servers, lambda: task.done)
        finally:
            with self._changed:
                self._queues[key].remove(task)
                if not self._queues[key]:
                    del self._queues[key]
                self._changed.notify_all()
        if task.error:
            raise task.error

    def call(self, function: Callable[[], Value], priority: Priority = Priority.JOB) -> Value:
        """Run other work on the model's device as one step, so that no two threads ever use the device at once."""
        results: list[Value] = []

        def step() -> StepState:
            results.append(function())
            return StepState.DONE

        self.run(Task(step, Caller(), priority, 0))
        return results[0]

    def serve(self, stopping: threading.Event) -> None:
        """Take every step in this thread, so that torch keeps one pool of threads and Ctrl+C can end a step."""
        with self._changed:
            self._servers += 1
        try:
            while not stopping.is_set():
                self._step_or_wait(lambda _: True, stopping.is_set)
        finally:
            stopping.set()
            with self._changed:
                self._servers -= 1

    def pause(self, patience: float | None = None) -> None:
        """Start no step until `resume`, and wait for one that another thread is taking."""
        with self._changed:
            self._pauses += 1
            self._changed.wait_for(lambda: self._stepping in (None, threading.current_thread()), patience)

    def resume(self) -> None:
        with self._changed:
            self._pauses = max(0, self._pauses - 1)  # it may have been made while the others were paused
            self._changed.notify_all()

    def _step_or_wait(self, is_mine: Callable[[Task], bool], is_over: Callable[[], bool]) -> None:
        with self._changed:
            task = self._next()
            if task is None or not is_mine(task):
                if not is_over():
                    self._changed.wait(POLL_SECONDS)
                return
            task.started, self._stepping = True, threading.current_thread()
        progress = StepState.MORE
        try:
            progress = task.context.run(task.step)
        except Exception as error:
            progress, task.error = StepState.DONE, error
        finally:
            with self._changed:
                task.done, self._stepping = progress is StepState.DONE, None
                if progress is not StepState.NEARLY_DONE:
                    self._end_turn(task)
                self._changed.notify_all()

    def _next(self) -> Task | None:
        if self._stepping or self._pauses:
            return None
        tasks = [task for queue in self._queues.values() for task in queue if not (task.done or task.caller.has_left())]
        under_way = Counter(task.size_class for task in tasks if task.started)
        ready = [task for task in tasks if task.started or under_way[task.size_class] < ALIKE_UNDER_WAY]
        return min(ready, key=lambda task: task.priority, default=None)

    def _end_turn(self, task: Task) -> None:
        """The task goes behind its visitor's others, and that visitor behind all other visitors."""
        key = task.priority, task.caller.visitor
        if task in self._queues.get(key, ()):
            self._queues[key].remove(task)
            self._queues[key].append(task)
            self._queues.move_to_end(key)
