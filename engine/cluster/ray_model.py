"""A model on Ray. Only this process reads the inputs and stores the answers, so workers need no shared disk."""

import logging
import os
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any
from unittest import mock

from ..media.sources import open_source
from ..model import ANYONE, Caller, Model, PlainRequest, Prepared
from ..protocol import (
    Failure,
    InputError,
    MediaItem,
    ModelError,
    ModelUnavailable,
    Request,
    Result,
    quote,
)
from ..protocol.attachments import Frames
from ..read_ahead import BuildRequest, Tag
from ..runtime.gguf import locate_gguf
from ..runtime.settings import Settings

PACKAGE = Path(__file__).parents[1]
AT_ONCE = 2  # requests with each worker, so that one decodes while the other has the model
LIVES = 3  # of a request whose worker is lost
DASHBOARD = "ray._private.node.Node.start_api_server"
PIECE_BYTES = 64 * 2**20
LOCAL_SETTINGS = ("model", "calibration", "lessons", "adapter", "gguf", "mmproj")


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """Yields the `ray` module. A `local` cluster listens on loopback and calls nobody."""
    local = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"} if address == "local" else {}
    with mock.patch.dict(os.environ, local):
        try:
            import ray
        except ImportError:
            raise InputError('--ray needs Ray. Install it with: pip install "ray>=2.50"') from None
        options = {"logging_level": logging.ERROR, "log_to_driver": False}
        try:
            if address == "local":
                os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(PACKAGE.parent), os.getenv("PYTHONPATH")]))
                # Ray has no switch for this process, which asks cloud metadata addresses even with statistics off.
                with mock.patch(DASHBOARD):
                    ray.init("local", include_dashboard=False, **options)
            else:
                ray.init(address, runtime_env={"py_modules": [str(PACKAGE)]}, **options)
        except (ConnectionError, ValueError, RuntimeError) as error:
            raise InputError(
                "Cannot use Ray at {address}: {error}", quote(address), str(error).strip().splitlines()[0]
            ) from error
        try:
            yield ray
        finally:
            ray.shutdown()


class RayModel(Model):
    """By default there is a worker for each GPU. Without GPUs there is one for each machine, and at least two."""

    @classmethod
    def start(cls, address: str, count: int | None, settings: Settings) -> "RayModel":
        """Connect to the cluster, and stay connected until the model is closed."""
        with ExitStack() as stack:
            model = cls(stack.enter_context(connected(address)), settings, count, send_files=address != "local")
            model._connection = stack.pop_all()
        return model

    def __init__(self, ray: Any, settings: Settings, count: int | None, send_files: bool) -> None:
        from .worker import Worker

        resources, nodes = ray.cluster_resources(), [node for node in ray.nodes() if node["Alive"]]
        cpus = int(resources.get("CPU", 1))
        gpus = 0 if settings.device == "cpu" else int(resources.get("GPU", 0))
        count = count or gpus or max(2, len(nodes))
        if gpus and count > gpus:
            raise InputError("--workers asks for {count} engines, and the cluster has {gpus} GPUs.", count, gpus)
        threads = max(1, min(cpus // count, *(int(node["Resources"].get("CPU", 0)) or cpus for node in nodes)))
        if send_files and settings.gguf and Path(settings.gguf).is_file():  # its projector has to go with it
            projector = locate_gguf(settings.gguf, settings.mmproj)[1]
            settings = replace(settings, mmproj=str(projector) if projector else None)
        self._ray = ray
        self._connection = ExitStack()
        self._identity: dict[str, Any] | None = None
        self._lost = ray.exceptions.RayActorError, ray.exceptions.OutOfMemoryError, ray.exceptions.ObjectLostError
        self._files = self._parcels(settings) if send_files else {}  # kept for the workers that Ray restarts
        placing = {"num_cpus": 0, "num_gpus": min(gpus, 1), "scheduling_strategy": "SPREAD"}
        actor = ray.remote(max_concurrency=AT_ONCE, max_restarts=-1, max_task_retries=LIVES - 2, **placing)(Worker)
        self._workers = [actor.remote(settings, self._files, threads) for _ in range(count)]

    def identity(self) -> dict[str, Any]:
        if self._identity:
            return self._identity
        try:
            found = self._ray.get([one.identity.options(max_task_retries=LIVES - 1).remote() for one in self._workers])
        except self._lost:
            raise ModelUnavailable("Workers were lost while loading the model. Ray's logs have the cause.") from None
        for identity in found:
            if isinstance(identity, Exception):
                raise identity
        self._identity = found[0]
        return found[0]

    def plan(self, request: Request) -> Prepared:
        """Read the request's files, since the workers may have no disk in common with this process."""
        return PlainRequest(request.with_items(_with_bytes))

    def answer(self, plan: Prepared, caller: Caller = ANYONE) -> Result:
        _, outcome = self._finish(*self._send(None, self._workers[0], plan))
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def answer_each(
        self, requests: Iterable[tuple[Tag, BuildRequest]], caller: Caller = ANYONE
    ) -> Generator[tuple[Tag, Result | Failure]]:
        """Keep every worker busy, and give the outcomes in the order of the requests."""
        pending: deque[tuple[Tag, Any, Any, Any]] = deque()
        with closing(self.plan_each(requests)) as plans:
            for worker, (tag, plan) in zip(cycle(self._workers), plans):
                pending.append(self._send(tag, worker, plan))
                if len(pending) >= AT_ONCE * len(self._workers):
                    yield self._finish(*pending.popleft())
        while pending:
            yield self._finish(*pending.popleft())

    def close(self) -> None:
        self._connection.close()

    def _send(self, tag: Tag, worker: Any, plan: Prepared | Failure) -> tuple[Tag, Any, Any, Any]:
        request = plan if isinstance(plan, Failure) else plan.request
        return tag, worker, request, worker.answer.remote(request, self.identity())

    def _finish(self, tag: Tag, worker: Any, request: Request, answer: Any) -> tuple[Tag, Result | Failure]:
        try:
            try:
                outcome = self._ray.get(answer)
            except self._lost:  # perhaps to the worker's other request, so its last life is spent alone
                self._ray.get(worker.identity.options(max_task_retries=LIVES).remote())
                outcome = self._ray.get(worker.answer.options(max_task_retries=0).remote(request, self._identity))
        except self._lost:
            outcome = ModelError("{count} workers were lost while answering about this file.", LIVES)
        if isinstance(outcome, ModelUnavailable):
            raise outcome
        return tag, outcome

    def _parcels(self, settings: Settings) -> dict[str, Any]:
        parcels = {}
        for field in LOCAL_SETTINGS:
            value = getattr(settings, field)
            if value in (None, "auto") or not Path(value).expanduser().exists():
                continue
            path = Path(value).expanduser()
            files = [path]
            if path.is_dir():
                path = path.resolve()
                files = [file for file in path.iterdir() if file.is_file()]
            parcels[field] = path.name, {str(file.relative_to(path.parent)): self._pieces(file) for file in files}
        return parcels

    def _pieces(self, path: Path) -> list[Any]:
        with path.open("rb") as file:
            return [self._ray.put(piece) for piece in iter(partial(file.read, PIECE_BYTES), b"")]


def _with_bytes(item: MediaItem) -> MediaItem:
    if isinstance(item.source, Frames):
        return replace(item, source=replace(item.source, items=tuple(map(_with_bytes, item.source.items))))
    if not isinstance(item.source, Path):
        return item
    with open_source(item.source, item.name) as file:
        return replace(item, source=file.read())
