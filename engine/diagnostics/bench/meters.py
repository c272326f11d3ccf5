"""Peak memory, the machine's matrix-multiply rate, and the arithmetic that a piece of work does."""

import math
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import psutil
import torch
from torch.utils.flop_counter import FlopCounterMode

from ...backends.torch_internals import uncounted_operations
from ...runtime.hardware import Hardware


def peak_memory(hardware: Hardware) -> int:
    """Bytes since the process began: of the GPUs on NVIDIA, and otherwise of the whole process."""
    if hardware.kind == "cuda":
        return sum(torch.cuda.max_memory_reserved(device) for device in hardware.placement.devices)
    if sys.platform == "win32":
        return int(psutil.Process().memory_info().peak_wset)
    if sys.platform == "linux":  # where getrusage would include the parent's peak
        return 1024 * int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
    import resource

    on_gpu = torch.mps.driver_allocated_memory() if hardware.kind == "mps" else 0
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss + on_gpu


def count_operations(work: Callable[[], object]) -> int:
    """Multiplications and additions in the matrix products and attention that `work` runs."""

    def linear(x: Any, *_: Any, out_shape: Any, **__: Any) -> int:
        return 2 * math.prod(x) * int(out_shape[-1])

    def attention(query: Any, key: Any, value: Any, dropout: float = 0, is_causal: bool = False, **_: Any) -> int:
        return (2 if is_causal else 4) * math.prod(query) * int(key[-2])

    with FlopCounterMode(display=False, custom_mapping=uncounted_operations(linear, attention)) as counter:
        work()
    return counter.get_total_flops()
