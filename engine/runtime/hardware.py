"""What suits this machine: the device, the dtype, the size of model and the image budget."""

import gc
import logging
import shutil
from dataclasses import dataclass

import psutil
import torch

from ..backends.base import Placement
from ..backends.cpu import bfloat16_pays
from ..backends.linear import int8_library
from ..protocol import InputError, Message, quote
from .settings import Settings

SMALL_MODEL, LARGE_MODEL = "OmniJev/OneJev1.6-0.8B", "OmniJev/OneJev1.6-4B"
# The 4B less its embedding table, which stays in host memory; and room for activations and caches.
LARGE_MODEL_BYTES, WORKING_BYTES = 7.8e9, 2.5e9
APPLE_SHARE = 0.7  # its GPU's memory is also the browser's, so a 16 GB Mac has no room for the 4B

IMAGE_TOKENS = {"cuda": 4096, "mps": 2048, "cpu": 1024}
NO_CUDA = Message(
    "This machine has an NVIDIA card, but this torch was built without CUDA, as PyPI's is on Windows. To use the card, "
    "run `pip uninstall -y torch torchvision`, and then "
    "`pip install torch torchvision --index-url https://download.pytorch.org/whl/cu130`. "
    "https://pytorch.org/get-started/locally has the address for an older card or driver."
)

log = logging.getLogger("jevlens")


@dataclass(frozen=True)
class Hardware:
    placement: Placement
    image_tokens: int

    @classmethod
    def choose(cls, settings: Settings) -> "Hardware":
        device, tokens = settings.device, settings.max_image_tokens
        devices = tuple(dict.fromkeys(_device(name.strip()) for name in str(device).split(",")))
        if len(devices) > 1 and any(one.type != "cuda" for one in devices):
            raise InputError(
                "Layers can be spread only over NVIDIA GPUs, as in cuda:0,cuda:1, not {device}.", quote(device)
            )
        if settings.weights == "int8":
            int8_library()  # before a download of many gigabytes
        placement = Placement(devices, _dtype(settings.dtype_name, devices), settings.weights == "int8")
        return cls(placement, tokens or IMAGE_TOKENS[devices[0].type])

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
            room = psutil.virtual_memory().available
        return room >= stored_bytes * self.placement.dtype.itemsize / 2 + WORKING_BYTES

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


def _device(name: str) -> torch.device:
    present = ["cpu"]  # the best first
    if torch.backends.mps.is_available():
        present.insert(0, "mps")
    if torch.cuda.is_available():
        present[:0] = ["cuda", *(f"cuda:{i}" for i in range(torch.cuda.device_count()))]
    if "cuda" not in present and torch.version.cuda is None and shutil.which("nvidia-smi"):  # it comes with the driver
        if name.startswith("cuda"):
            raise InputError(NO_CUDA)
        if name == "auto":
            log.warning(NO_CUDA)
    if name != "auto" and name not in present:
        raise InputError(
            "There is no device {name} on this machine. Choose from: auto, {present}.", quote(name), ", ".join(present)
        )
    return torch.device(present[0] if name == "auto" else name)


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
