"""The model, and what all requests share of its work."""

from ..backends.base import Backend
from . import container
from .cache import Cache
from .crowding import Crowding
from .hardware import Hardware

FEATURE_BYTES, PREFIX_BYTES, ANSWER_BYTES, OPENING_BYTES = 128 * 2**20, 512 * 2**20, 16 * 2**20, 64 * 2**20
CACHES_SHARE = 1 / 4  # of what a container's limit leaves once the model has loaded
REMOTE_BATCH_TOKENS = 2048


class ModelRunner:
    def __init__(self, backend: Backend, hardware: Hardware) -> None:
        self.backend = backend
        self.hardware = hardware
        budgets = FEATURE_BYTES, PREFIX_BYTES, ANSWER_BYTES, OPENING_BYTES
        free = container.free_memory() if hardware.kind == "cpu" else None
        share = 1 if free is None else min(1, CACHES_SHARE * free / sum(budgets))
        self.features, self.prefixes, self.answers, self.openings = (Cache(int(share * one)) for one in budgets)
        self.crowding = Crowding(on_cpu=hardware.kind == "cpu" and not backend.is_remote)
        self.batch_tokens = hardware.batch_tokens or (
            REMOTE_BATCH_TOKENS if backend.is_remote else hardware.default_batch_tokens(sum(budgets))
        )

    def drop_tensors(self) -> None:
        """Empty the caches that take the device's memory."""
        for cache in (self.features, self.openings, self.prefixes):
            cache.clear()
