"""Our real code on torch's fake tensors, which have a shape, a dtype and a device, but no data and no need of a GPU.

    python -m tests.support.fake_gpu    prints the 4B's computed peak on a T4

Reading a fake tensor's value raises, and so does mixing devices.
"""

import weakref
from contextlib import contextmanager, nullcontext
from unittest import mock

import torch
import transformers
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from engine.backends.adapter import plain_key
from engine.backends.base import Placement, Scores
from engine.backends.grid_sizer import GridSizer
from engine.backends.head import Head
from engine.backends.qwen35 import overflow, weights
from engine.backends.qwen35.backend import Qwen35Backend
from engine.media.images import read_picture
from engine.media.sources import media_item
from engine.prompt.plan import Branch
from engine.runtime.computation import BATCH_TOKENS, FEATURE_BYTES, PREFIX_BYTES

from . import standin
from .engines import noise

GPU = "meta"  # even a fake "cuda" needs a driver


class Ledger(TorchDispatchMode):
    """Counts the bytes alive on GPUs."""

    def __init__(self):
        super().__init__()
        self.alive, self.peak = {}, 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        output = function(*args, **(kwargs or {}))
        for tensor in tree_leaves(output):
            if isinstance(tensor, FakeTensor) and tensor.device.type == GPU:
                storage = tensor.untyped_storage()
                if id(storage) not in self.alive:
                    self.alive[id(storage)] = storage.nbytes()
                    weakref.finalize(storage, self.alive.pop, id(storage))
                    self.peak = max(self.peak, sum(self.alive.values()))
        return output


def t4_attention(query, key, value, attn_mask=None, enable_gqa=False, **_):
    """The memory-efficient kernel, a T4's only one that stores no scores: its conditions, and what it allocates."""
    assert query.ndim == 4 and query.shape[:2] == key.shape[:2] == value.shape[:2]
    assert query.dtype == key.dtype == value.dtype == torch.float16
    assert query.device == key.device == value.device
    assert all(tensor.stride(-1) == 1 and tensor.shape[-1] % 8 == 0 for tensor in (query, key, value))
    assert attn_mask is None or (attn_mask.dtype, attn_mask.device) == (query.dtype, query.device)
    scratch = torch.empty_like(query, dtype=torch.float32), attn_mask is None or attn_mask.clone()  # noqa: F841
    return torch.empty_like(query)


class FakeGpus(TorchFunctionMode):
    """Work on the host is real. Whatever goes to a GPU becomes fake."""

    def __init__(self):
        super().__init__()
        self.fake, self.in_tower = FakeTensorMode(allow_non_fake_inputs=True), False

    def __torch_function__(self, function, types, args=(), kwargs=None):
        leaves = tree_leaves((args, kwargs))
        devices = [leaf.device if isinstance(leaf, FakeTensor) else leaf for leaf in leaves]
        gpu = next((d for d in devices if isinstance(d, torch.device) and d.type == GPU and d.index is not None), None)
        if gpu is None and not any(isinstance(leaf, FakeTensor) for leaf in leaves):
            return function(*args, **(kwargs or {}))
        with self.fake:
            if self.in_tower and gpu:
                args = tree_map_only(torch.Tensor, lambda t: t if isinstance(t, FakeTensor) else t.to(gpu), args)
            return function(*args, **(kwargs or {}))


@contextmanager
def fake_backend(size, devices):
    """Yields the backend in float16, and the ledger."""
    gpus, config, processor = FakeGpus(), standin.config(size), standin.processor()

    with torch.device("meta"):
        stored = transformers.AutoModelForImageTextToText.from_config(config).named_parameters()
    shapes = {plain_key(key): tuple(tensor.shape) for key, tensor in stored}
    placement = Placement(tuple(map(torch.device, devices)), torch.float16)

    def read(key, mapped=False):
        with gpus.fake:
            return torch.empty(shapes[key], dtype=torch.bfloat16)

    def encode(picture):
        """transformers' tower reads the grid's values back, so the grid and what is made from it stay on the host."""
        tower, (width, height) = backend._network.tower.visual, backend.sizer.measure(picture.shape).size
        grid, forward = torch.tensor([[1, height // 16, width // 16]]), tower.forward
        with (
            mock.patch.object(tower, "forward", lambda patches, grid_thw, **more: forward(patches, grid, **more)),
            mock.patch.object(gpus, "in_tower", True),
        ):
            return Qwen35Backend.encode(backend, picture)

    with (
        mock.patch.object(weights, "_reader", lambda folder: nullcontext((shapes, read))),
        mock.patch.object(F, "scaled_dot_product_attention", t4_attention),
        mock.patch.object(
            Head, "read", lambda head, hidden, *_: Scores(hidden, [], 0)
        ),  # on the host, and needs values
        mock.patch.object(
            overflow, "is_finite", lambda x: x.isfinite().all() is not None
        ),  # once, after the last layer
        gpus,
        Ledger() as ledger,
    ):
        backend = Qwen35Backend(
            weights.read_weights(None, placement, None), config, GridSizer(processor, 4096), placement
        )
        backend.encode = encode
        yield backend, ledger


def screenshot_request(backend, size, questions=13):
    """Token counts as for `jevlens ask` with a short task and short yes/no questions."""
    features = backend.encode(read_picture(media_item(noise(*size), "screenshot"), backend.sizer.budget.pixels))
    tokens = [1] * 60 + [standin.config("4b").image_token_id] * len(features.embeddings) + [1] * 10
    prefix = None
    while prefix is None or prefix.length < len(tokens):
        prefix = backend.extend(prefix, tokens, [features], BATCH_TOKENS["cuda"])
    return backend.score(prefix, [Branch((1,) * (58 + i % 5), (1, 2)) for i in range(questions)], False).rows


def t4_account():
    """Bytes of GPU memory for the 4B in float16, a 1179x2556 screenshot and 13 questions."""
    with fake_backend("4b", [f"{GPU}:0"]) as (backend, ledger):
        held = sum(ledger.alive.values())
        screenshot_request(backend, (1179, 2556))
        return {
            "weights": held,
            "peak": ledger.peak,
            "peak with full caches": ledger.peak + FEATURE_BYTES + PREFIX_BYTES,
        }


if __name__ == "__main__":
    for name, size in t4_account().items():
        print(f"{name}: {size / 1e9:.2f} GB (computed)")
