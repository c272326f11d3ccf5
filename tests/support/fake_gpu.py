"""Our real code on torch's fake tensors, which have a shape, a dtype and a device, but no data and no need of a GPU.

    python -m tests.support.fake_gpu    prints the 4B's computed peak on a T4

Reading a fake tensor's value raises, and so does mixing devices.
"""

import random
import weakref
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from unittest import mock

import torch
import transformers
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from engine.backends.adapter import plain_key
from engine.backends.base import Placement, Questions, Scores, Span
from engine.backends.grid_sizer import GridSizer
from engine.backends.head import Head
from engine.backends.qwen35 import overflow, weights
from engine.backends.qwen35.backend import Qwen35Backend
from engine.media.images import read_picture
from engine.media.sources import media_item
from engine.model import LEAST_TOKENS
from engine.prompt.plan import Branch
from engine.protocol.compose import compose, read_questions
from engine.runtime.hardware import BATCH_TOKENS
from engine.runtime.local_model import LocalModel
from engine.runtime.runner import FEATURE_BYTES, OPENING_BYTES, PREFIX_BYTES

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


class Launches(TorchDispatchMode):
    """Counts the operations that write to a GPU. One that only makes a view, or only allocates, launches nothing."""

    count = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        output = function(*args, **(kwargs or {}))
        given, made = ([t for t in tree_leaves(x) if isinstance(t, FakeTensor)] for x in ((args, kwargs), output))
        is_view = given and made and made[0].untyped_storage() is given[0].untyped_storage()
        self.count += bool(made and "empty" not in function.__name__ and (function._schema.is_mutable or not is_view))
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
        self.fake = FakeTensorMode(allow_non_fake_inputs=True)

    def __torch_function__(self, function, types, args=(), kwargs=None):
        leaves = tree_leaves((args, kwargs))
        devices = [leaf.device if isinstance(leaf, FakeTensor) else leaf for leaf in leaves]
        gpu = next((d for d in devices if isinstance(d, torch.device) and d.type == GPU and d.index is not None), None)
        if gpu is None and not any(isinstance(leaf, FakeTensor) for leaf in leaves):
            return function(*args, **(kwargs or {}))
        with self.fake:
            return function(*args, **(kwargs or {}))


def hidden_states(head, hidden, groups):
    return [Scores(part, [], 0) for part in hidden.split([len(group.branches) for group in groups])]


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

    with (
        mock.patch.object(weights, "_reader", lambda folder: nullcontext((shapes, read))),
        mock.patch.object(F, "scaled_dot_product_attention", t4_attention),
        mock.patch.object(Head, "read", hidden_states),  # it works on the host, and needs values
        mock.patch.object(overflow, "is_finite", lambda x: x.isfinite().all() is not None),  # after the last layer
        gpus,
        Ledger() as ledger,
    ):
        backend = Qwen35Backend(
            weights.read_weights(None, placement, None), config, GridSizer(processor, 4096), placement
        )
        yield backend, ledger


def screenshot_request(backend, size, questions=13):
    """Token counts as for `jevlens ask` with a short task and short yes/no questions."""
    features = backend.encode([read_picture(media_item(noise(*size), "screenshot"), backend.sizer.budget.pixels)])
    tokens = [1] * 60 + [standin.config("4b").image_token_id] * len(features[0].embeddings) + [1] * 10
    (prefix,) = backend.extend([Span(None, tokens, features, len(tokens))])
    branches = [Branch((1,) * (58 + i % 5), (1, 2)) for i in range(questions)]
    return backend.score([Questions(prefix, branches)])[0].rows


def photo_folder(backend, tiny, count, batch_tokens=BATCH_TOKENS["cuda"]):
    """Run a job's real path over photos of three shapes, at 256 image tokens with 3 questions each.

    `tiny` is a loaded stand-in, of which only the wording is used.
    """
    planner = replace(tiny.local.planner, sizer=GridSizer(standin.processor(), 256))
    model = LocalModel(tiny.local.info, planner, backend)
    model.probe.label_share, model.runner.batch_tokens, backend.sizer = 1, batch_tokens, planner.sizer
    questions = read_questions(["A dog is visible", "It was taken outdoors", "Somebody is smiling in this photo"])
    sizes = random.Random(0).choices([(1024, 768), (768, 1024), (1280, 720)], k=count)
    photos = [media_item(noise(*size, seed), "photo") for seed, size in enumerate(sizes)]
    requests = [compose([photo], "Sort the photos", questions).with_options(once=True) for photo in photos]

    def no_logits(head, hidden, groups):
        return [Scores([[0.0] * len(branch.labels) for branch in group.branches], [], 0) for group in groups]

    with mock.patch.object(Head, "read", no_logits):
        return [result for _, result in model.answer_each((None, request.with_options) for request in requests)]


def t4_account():
    """Bytes of GPU memory for the 4B in float16, at the worst of a 1179x2556 screenshot and two kinds of full pass."""
    with fake_backend("4b", [f"{GPU}:0"]) as (backend, ledger):
        held, most = sum(ledger.alive.values()), BATCH_TOKENS["cuda"]
        screenshot_request(backend, (1179, 2556))
        for tokens in (most, LEAST_TOKENS):
            prefixes = backend.extend([Span(None, [1] * tokens, (), tokens)] * (most // tokens))
            backend.score([Questions(prefix, [Branch((1,) * 64, (1, 2))] * (tokens // 64)) for prefix in prefixes])
        return {
            "weights": held,
            "peak": ledger.peak,
            "peak with full caches": ledger.peak + FEATURE_BYTES + PREFIX_BYTES + OPENING_BYTES,
        }


if __name__ == "__main__":
    for name, size in t4_account().items():
        print(f"{name}: {size / 1e9:.2f} GB (computed)")
