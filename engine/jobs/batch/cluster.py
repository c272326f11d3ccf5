"""A batch on Ray. Only this process reads the inputs and writes the rows, so workers need no shared disk."""

import logging
import os
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

from ...media.sources import open_source
from ...protocol.errors import InputError, ModelError, ModelUnavailable, quote
from ...protocol.result import Result
from ...protocol.types import Frames, MediaItem, Request
from ...runtime.gguf import locate_gguf
from ...runtime.settings import Settings
from ..asking import Build, Failure, attempt

PACKAGE = Path(__file__).parents[2]
AT_ONCE = 2  # requests with each worker
LIVES = 3  # of a request whose worker is lost, and of a worker that is lost while loading
PIECE_BYTES = 64 * 2**20
LOCAL_SETTINGS = ("model", "calibration", "adapter", "gguf", "mmproj")

log = logging.getLogger("jevlens")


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
                # Ray has no switch for this process, which asks cloud metadata addresses even with statistics off.
                with mock.patch("ray._private.node.Node.start_api_server"):
                    path = os.pathsep.join(filter(None, [str(PACKAGE.parent), os.environ.get("PYTHONPATH")]))
                    os.environ["PYTHONPATH"] = path
                    ray.init("local", include_dashboard=False, **options)
            else:
                ray.init(address, runtime_env={"py_modules": [str(PACKAGE)]}, **options)
        except (ConnectionError, ValueError, RuntimeError) as error:
            raise InputError(f"Cannot use Ray at {quote(address)}: {str(error).strip().splitlines()[0]}") from error
        try:
            yield ray
        finally:
            ray.shutdown()


@dataclass
class _Pending:
    name: str
    request: Request | Failure
    worker: Any = None
    answer: Any = None
    lives: int = LIVES


class Cluster:
    """By default there is a worker for each GPU. Without GPUs there is one for each machine, and at least two."""

    def __init__(self, ray: Any, settings: Settings, count: int | None, send_files: bool) -> None:
        from .worker import Worker

        resources = ray.cluster_resources()
        gpus = 0 if settings.device == "cpu" else int(resources.get("GPU", 0))
        cpus, count = int(resources.get("CPU", 1)), count or gpus or max(2, sum(n["Alive"] for n in ray.nodes()))
        if gpus and count > gpus:
            raise InputError(f"--workers asks for {count} engines, and the cluster has {gpus} GPUs.")
        smallest = min(int(node["Resources"].get("CPU", 0)) or cpus for node in ray.nodes() if node["Alive"])
        options = {"num_cpus": 0, "num_gpus": min(gpus, 1), "max_concurrency": AT_ONCE, "scheduling_strategy": "SPREAD"}
        self._ray, self._kind = ray, ray.remote(**options)(Worker)
        if send_files and settings.gguf and Path(settings.gguf).is_file():  # its projector has to go with it
            projector = locate_gguf(settings.gguf, settings.mmproj)[1]
            settings = replace(settings, mmproj=str(projector) if projector else None)
        parcels = self._parcels(settings) if send_files else {}
        self._loading = settings, parcels, max(1, min(smallest, cpus // count))
        self.identity: dict[str, Any] = {}
        self._workers = [self._ready(*started) for started in [self._start() for _ in range(count)]]

    def answer_each(self, asked: Iterable[tuple[str, Build]]) -> Iterator[tuple[str, Result | Failure]]:
        """In order, as a single process gives them."""
        pending: deque[_Pending] = deque()
        for name, build in asked:
            pending.append(_Pending(name, attempt(partial(_with_bytes, build))))
            self._send(pending[-1], pending)
            if len(pending) >= AT_ONCE * len(self._workers):
                yield self._finish(pending)
        while pending:
            yield self._finish(pending)

    def _send(self, one: _Pending, pending: deque[_Pending]) -> None:
        if isinstance(one.request, Request):
            load = Counter(other.worker for other in pending if other is not one)
            one.worker = min(self._workers, key=load.__getitem__)
            one.answer = one.worker.answer.remote(one.request)

    def _finish(self, pending: deque[_Pending]) -> tuple[str, Result | Failure]:
        one = pending[0]
        outcome: Any = one.request
        while isinstance(outcome, Request):
            try:
                outcome = self._ray.get(one.answer)
            except self._lost:
                if one.worker in self._workers:
                    log.warning("A worker was lost. Starting another, which takes over its files.")
                    self._workers[self._workers.index(one.worker)] = self._ready(*self._start())
                    one.lives -= 1
                if one.lives:
                    self._send(one, pending)
                else:
                    outcome = ModelError(f"{LIVES} workers were lost while answering about this file.")
        if isinstance(outcome, ModelUnavailable):
            raise outcome
        return pending.popleft().name, outcome

    @property
    def _lost(self) -> tuple[type[Exception], ...]:
        errors = self._ray.exceptions
        return errors.RayActorError, errors.OutOfMemoryError, errors.ObjectLostError

    def _start(self) -> tuple[Any, Any]:
        worker = self._kind.remote()
        return worker, worker.load.remote(*self._loading)

    def _ready(self, worker: Any, loading: Any) -> Any:
        for lives in reversed(range(LIVES)):
            with suppress(*self._lost):
                if isinstance(identity := self._ray.get(loading), Exception):
                    raise identity
                if self.identity and identity != self.identity:
                    raise InputError("The workers loaded different models. Give --model and --max-image-tokens.")
                self.identity = identity
                return worker
            if lives:
                worker, loading = self._start()
        raise ModelUnavailable(
            f"{LIVES} workers in a row were lost while loading the model. Ray's logs have the cause."
        )

    def _parcels(self, settings: Settings) -> dict[str, Any]:
        parcels = {}
        for field in LOCAL_SETTINGS:
            value = asdict(settings)[field]
            if value not in (None, "auto") and (path := Path(value).expanduser()).exists():
                path = path.resolve() if path.is_dir() else path
                files = [file for file in path.iterdir() if file.is_file()] if path.is_dir() else [path]
                parcels[field] = path.name, {str(f.relative_to(path.parent)): self._pieces(f) for f in files}
        return parcels

    def _pieces(self, path: Path) -> list[Any]:
        with path.open("rb") as file:
            return [self._ray.put(piece) for piece in iter(partial(file.read, PIECE_BYTES), b"")]


def _with_bytes(build: Build) -> Request:
    def read(item: MediaItem) -> MediaItem:
        if isinstance(item.source, Frames):
            return replace(item, source=replace(item.source, items=tuple(map(read, item.source.items))))
        if not isinstance(item.source, Path):
            return item
        with open_source(item.source, item.name) as file:
            return replace(item, source=file.read())

    request = build()
    return replace(request, media={placeholder: read(item) for placeholder, item in request.media.items()})
