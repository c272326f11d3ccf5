"""Which arithmetic is the faster on this CPU. Each choice shifts answers by rounding, so it is made once and kept."""

import math
import platform
import re
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..store.machine import remembered
from .blocked import attend_block
from .linear import can_pack, has_avx512, stored
from .torch_internals import batches_through_onednn, can_batch_through_onednn, cpu_has_bfloat16, pack_weight

# CPUs gain either nothing or half as much again and more, so these lie where none is.
BFLOAT16_GAIN, BLOCKS_GAIN = 1.35, 1.2
RACE_SECONDS, FEWEST_TURNS = 0.1, 20


@cache
def cpu_name() -> str:
    """With its generation, since a cloud gives all of them one name."""
    info = Path("/proc/cpuinfo")
    facts = dict(re.findall(r"(?m)^(model name|cpu family|model)\s*: (.*)$", info.read_text())) if info.exists() else {}
    name = platform.processor() or platform.machine()
    if len(facts) == 3:
        name = f"{facts['model name']} (family {facts['cpu family']}, model {facts['model']})"
    return f"{name} with {torch.backends.cpu.get_cpu_capability()}"


def bfloat16_pays() -> bool:
    """It costs precision, and some CPUs that have its instructions multiply no faster with them."""
    return cpu_has_bfloat16() and remembered(f"bfloat16 is faster on {cpu_name()}", _race_dtypes)


@cache
def blocks_pay(dtype: torch.dtype) -> bool:
    """Without AVX-512, MKL multiplies as fast as oneDNN, and so torch's fused attention always wins."""
    if not (has_avx512() and can_pack(torch.empty(0, dtype=dtype))):
        return False
    return remembered(f"oneDNN's attention in {dtype} is faster on {cpu_name()}", lambda: _race_attention(dtype))


@cache
def onednn_batches_pay() -> bool:
    """Whether oneDNN multiplies batches of small float32 matrices sooner than MKL, and as exactly. On AMD's it does."""
    is_possible = cpu_has_bfloat16() and can_batch_through_onednn()
    return is_possible and remembered(f"oneDNN's batches are exact and faster on {cpu_name()}", _race_batches)


def fastest_batches(device: torch.device) -> AbstractContextManager[None]:
    return batches_through_onednn() if device.type == "cpu" and onednn_batches_pay() else nullcontext()


def _race_batches() -> bool:
    x = torch.randn(16, 128, 128, generator=torch.Generator().manual_seed(0))

    def through_onednn() -> Tensor:
        with batches_through_onednn():
            return x @ x

    is_exact = torch.allclose(through_onednn(), x @ x, rtol=0, atol=1e-4)
    return is_exact and times_as_fast(through_onednn, lambda: x @ x) >= BLOCKS_GAIN


def _race_dtypes() -> bool:
    def product(dtype: torch.dtype) -> Callable[[], object]:
        layer = stored(nn.Linear(1024, 256, bias=False, dtype=dtype), int8=False)
        x = torch.ones(192, 1024, dtype=dtype)
        return lambda: layer(x)

    return times_as_fast(product(torch.bfloat16), product(torch.float32)) >= BFLOAT16_GAIN


def _race_attention(dtype: torch.dtype) -> bool:
    query, key, value = torch.randn(3, 1, 1024, 64, generator=torch.Generator().manual_seed(0)).to(dtype)
    query, keys, values = query[:, :384], pack_weight(key[0] / (8 * math.log(2))), pack_weight(value[0].T.contiguous())
    gain = times_as_fast(
        lambda: attend_block(query, keys, values, None),
        lambda: F.scaled_dot_product_attention(query[None], key[None], value[None]),
    )
    return gain >= BLOCKS_GAIN


@torch.inference_mode()
def times_as_fast(one: Callable[[], object], other: Callable[[], object]) -> float:
    """By the best of many short turns on one thread, in that thread's own time, which other work does not add to."""
    threads, best = torch.get_num_threads(), {one: math.inf, other: math.inf}
    end, turns = time.perf_counter() + RACE_SECONDS, 0
    torch.set_num_threads(1)
    try:
        while turns < FEWEST_TURNS or time.perf_counter() < end:
            turns += 1
            for side in best:
                start, own_start = time.perf_counter(), time.thread_time()
                side()
                own = time.thread_time() - own_start or math.inf  # on Windows that clock is too coarse to move
                best[side] = min(best[side], own, time.perf_counter() - start)
    finally:
        torch.set_num_threads(threads)
    return best[other] / best[one]
