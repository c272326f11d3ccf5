"""What suits this machine: the device, the dtype, the size of model and the image budget."""

import gc
import logging
import math
import os
from dataclasses import dataclass

import psutil
import torch

from ..backends.base import Placement
from ..backends.cpu import bfloat16_pays
from ..backends.linear import int8_library
from ..protocol import InputError, Message, quote
from . import container, nvidia
from .download import LARGE_MODEL, SMALL_MODEL
from .settings import Settings

# The 4B less its embedding table, which stays in host memory; and room for activations and caches.
LARGE_MODEL_BYTES, WORKING_BYTES = 7.8e9, 2.5e9
APPLE_SHARE = 0.7  # its GPU's memory is also the browser's, so a 16 GB Mac has no room for the 4B

IMAGE_TOKENS = {"cuda": 4096, "mps": 2048, "cpu": 1024}
# A CPU multiplies no faster in larger passes, whose activations fall out of its caches. On a GPU, a larger one would
# keep a visitor waiting for seconds.
BATCH_TOKENS, FEWEST_BATCH_TOKENS = {"cuda": 4096, "mps": 2048, "cpu": 256}, 256
TOKEN_BYTES = 2**20  # of a pass through the 4B: its activations, and the states of the prefixes that share it
CPU_WORKING_BYTES = 0.5e9  # a request's activations, beside the weights

log = logging.getLogger("jevlens")


@dataclass(frozen=True)
class Hardware:
    placement: Placement
    image_tokens: int
    batch_tokens: int | None = None  # if the user chose it

    @classmethod
    def choose(cls, settings: Settings) -> "Hardware":
        _keep_to_the_cpu_limit()
        device, tokens = settings.device, settings.max_image_tokens
        devices = tuple(dict.fromkeys(_device(name.strip()) for name in str(device).split(",")))
        if len(devices) > 1 and any(one.type != "cuda" for one in devices):
            raise InputError(
                "Layers can be spread only over NVIDIA GPUs, as in cuda:0,cuda:1, not {device}.", quote(device)
            )
        if settings.weights == "int8":
            int8_library()  # before a download of many gigabytes
        placement = Placement(devices, _dtype(settings.dtype_name, devices), settings.weights == "int8")
        return cls(placement, tokens or IMAGE_TOKENS[devices[0].type], settings.batch_tokens)

    @property
    def kind(self) -> str:
        return self.placement.devices[0].type

    @property
    def device_name(self) -> str:
        return ",".join(map(str, self.placement.devices))

    @property
    def dtype_name(self) -> str:
        return str(self.placement.dtype).removeprefix("torch.")

    def default_model(self) -> str:
        return LARGE_MODEL if self.kind != "cpu" and self.has_room_for(LARGE_MODEL_BYTES) else SMALL_MODEL

    def has_room_for(self, stored_bytes: float) -> bool:
        """Of weights in 16 bits."""
        room: float
        if self.kind == "cuda":
            room = sum(torch.cuda.mem_get_info(device)[0] for device in self.placement.devices)
        elif self.kind == "mps":
            room = APPLE_SHARE * torch.mps.recommended_max_memory()
        else:
            free = container.free_memory()
            room = min(psutil.virtual_memory().available, math.inf if free is None else free)
        return room >= stored_bytes * self.placement.dtype.itemsize / 2 + WORKING_BYTES

    def default_batch_tokens(self, cache_bytes: int) -> int:
        """Return a power of two that fits beside the loaded weights and the full caches."""
        tokens = BATCH_TOKENS[self.kind]
        if self.kind == "cpu":
            return tokens
        if self.kind == "cuda":
            free = min(torch.cuda.mem_get_info(device)[0] for device in self.placement.devices)
        else:
            free = int(APPLE_SHARE * torch.mps.recommended_max_memory()) - torch.mps.current_allocated_memory()
        while tokens > FEWEST_BATCH_TOKENS and tokens * TOKEN_BYTES > free - cache_bytes:
            tokens //= 2
        return tokens

    def check_container_holds(self, name: str, parameters: int) -> None:
        """Refuses a model with which the container would be killed, without a word, as it loads."""
        free, each = container.free_memory(), 1 if self.placement.int8 else self.placement.dtype.itemsize
        needed = parameters * each + CPU_WORKING_BYTES
        if self.kind == "cpu" and free is not None and needed > free:
            raise InputError(
                "{name} needs about {needed:.1f} GB of memory in {dtype}, and this container's limit leaves "
                "{free:.1f} GB. Raise the limit, as with docker's --memory, or load {smaller}.",
                name,
                needed / 1e9,
                self.dtype_name,
                free / 1e9,
                Message("a smaller model") if each < 4 else Message("it with --dtype bfloat16, which takes half"),
            )

    def wait(self) -> None:
        """Let the devices finish, so that time is charged to the stage that spent it."""
        if self.kind != "cpu":
            for device in self.placement.devices:
                torch.accelerator.synchronize(device)

    def release_memory(self) -> None:
        gc.collect()
        if self.kind != "cpu":
            torch.get_device_module(self.kind).empty_cache()


def is_out_of_memory(error: BaseException) -> bool:
    """Only CUDA has a class for it; the CPU's and Apple's allocators raise a plain RuntimeError."""
    signs = ("out of memory", "can't allocate memory", "not enough memory", "alloc_failed", "invalid buffer size")
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or any(s in str(error).lower() for s in signs)


def _keep_to_the_cpu_limit() -> None:
    """torch starts a thread for each of the host's cores, which under a container's quota wait for each other."""
    limit = container.cpu_limit()
    is_chosen = "OMP_NUM_THREADS" in os.environ or "MKL_NUM_THREADS" in os.environ
    if limit and limit < torch.get_num_threads() and not is_chosen:
        torch.set_num_threads(limit)


def _device(name: str) -> torch.device:
    if name == "cpu":
        return torch.device(name)
    faults = nvidia.card_faults()
    cards: dict[str, Message | None] = {"cuda": faults[0]} if faults else {}
    cards |= {f"cuda:{number}": fault for number, fault in enumerate(faults)}
    present = [card for card, fault in cards.items() if not fault]  # the best first
    present += ["mps", "cpu"] if torch.backends.mps.is_available() else ["cpu"]
    if name == "auto":
        if present[0] == "cpu" and (fault := faults[0] if faults else nvidia.why_no_card_is_seen()):
            log.warning(Message("{fault} Until then, the model runs on the CPU.", fault))
        return torch.device(present[0])
    if name in present:
        return torch.device(name)
    if name.startswith("cuda") and (fault := cards.get(name) if faults else nvidia.why_no_card_is_seen()):
        raise InputError(fault)
    raise InputError(
        "There is no device {name} on this machine. Choose from: auto, {present}.", quote(name), ", ".join(present)
    )


def _dtype(name: str, devices: tuple[torch.device, ...]) -> torch.dtype:
    """An emulated dtype is an order of magnitude slower, so `auto` goes by what the silicon has."""
    if name != "auto":
        return getattr(torch, name)
    if devices[0].type == "cuda":
        # Not `is_bf16_supported`, which counts emulation and says yes on a T4.
        return torch.bfloat16 if min(map(torch.cuda.get_device_capability, devices)) >= (8, 0) else torch.float16
    if devices[0].type == "mps":
        return torch.float16
    return torch.bfloat16 if bfloat16_pays() else torch.float32
