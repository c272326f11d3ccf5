"""Whose step the model takes next. Fairness, cancelling and giving way all happen between steps."""

import threading
from collections import Counter, OrderedDict, deque
from collections.abc import Callable, Mapping, Sequence
from contextvars import Context, copy_context
from dataclasses import dataclass, field
from enum import Enum, IntEnum, auto
from typing import Any, TypeVar

from ..model import ANYONE, Caller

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


States = Mapping[Value, StepState | Exception]


@dataclass(eq=False)
class Task:
    """`step` is given `work`, and that of the other tasks that may share the step. It says how far each has come."""

    step: Callable[[Any, Sequence[Any]], States[Any]]
    work: Any
    caller: Caller
    priority: Priority
    tokens: int
    context: Context = field(default_factory=copy_context)  # ZeroGPU reads from it whose quota to charge
    started: bool = False
    done: bool = False
    error: Exception | None = None

    @property
    def queue(self) -> tuple[Priority, str]:
        return self.priority, self.caller.visitor

    @property
    def size_class(self) -> tuple[Priority, int]:
        return self.priority, self.tokens.bit_length()


class Scheduler:
    """Visitors take turns, and so do the tasks of each. A lower priority runs only while no higher one can.

    Tasks of one priority may share a step, but none waits for another to come.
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

    def run(self, tasks: Sequence[Task]) -> None:
        """Return when one caller's tasks are done, each perhaps with its `error`. Raise `Cancelled` if they leave."""
        with self._changed:
            for task in tasks:
                self._queues.setdefault(task.queue, deque()).append(task)
            self._changed.notify_all()

        def is_over() -> bool:
            return all(task.done for task in tasks)

        try:
            while not is_over():
                tasks[0].caller.check_is_there()
                self._step_or_wait(lambda task: task in tasks and not self._servers, is_over)
        finally:
            with self._changed:
                for task in tasks:
                    self._queues[task.queue].remove(task)
                    if not self._queues[task.queue]:
                        del self._queues[task.queue]
                self._changed.notify_all()

    def call(self, function: Callable[[], Value], priority: Priority = Priority.JOB, caller: Caller = ANYONE) -> Value:
        """Run other work on the model's device as one step, so that no two threads ever use the device at once."""
        results: list[Value] = []

        def step(work: Callable[[], Value], _: object) -> States[Any]:
            results.append(work())
            return {work: StepState.DONE}

        task = Task(step, function, caller, priority, 0)
        self.run([task])
        if task.error:
            raise task.error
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
            ready = self._ready()
            if not ready or not is_mine(ready[0]):
                if not is_over():
                    self._changed.wait(POLL_SECONDS)
                return
            self._stepping = threading.current_thread()
        first = ready[0]
        others = [task.work for task in ready[1:] if task.step is first.step]
        states: States[Any] = {first.work: StepState.MORE}
        try:
            states = first.context.run(first.step, first.work, others)
        except Exception as error:
            states = {first.work: error}
        finally:
            with self._changed:
                for task in ready:
                    if task.step is first.step and task.work in states:
                        self._record(task, states[task.work])
                self._stepping = None
                self._changed.notify_all()

    def _ready(self) -> list[Task]:
        """Return the tasks of the highest priority that may take a step, in the order of their turns."""
        if self._stepping or self._pauses:
            return []
        tasks = [task for queue in self._queues.values() for task in queue if not (task.done or task.caller.has_left())]
        under_way = Counter(task.size_class for task in tasks if task.started)
        ready = [task for task in tasks if task.started or under_way[task.size_class] < ALIKE_UNDER_WAY]
        highest = min((task.priority for task in ready), default=None)
        return [task for task in ready if task.priority == highest]

    def _record(self, task: Task, state: StepState | Exception) -> None:
        """Unless it is nearly done, the task goes behind its visitor's others, and that visitor behind all others."""
        task.started = True
        task.error = state if isinstance(state, Exception) else None
        task.done = state is StepState.DONE or task.error is not None
        if state is not StepState.NEARLY_DONE and task in self._queues.get(task.queue, ()):
            self._queues[task.queue].remove(task)
            self._queues[task.queue].append(task)
            self._queues.move_to_end(task.queue)
