"""Which NVIDIA cards this torch can use, and why it cannot use the others."""

import re
import shutil
from contextlib import suppress

import torch

from ..protocol import Message

NO_CUDA = Message(
    "This machine has an NVIDIA card, but this torch was built without CUDA, as PyPI's is on Windows. To use the card, "
    "run `pip uninstall -y torch torchvision`, and then "
    "`pip install torch torchvision --index-url https://download.pytorch.org/whl/cu130`. "
    "https://pytorch.org/get-started/locally has the address for an older card or driver."
)
OLDER_BUILD = Message(
    "run `pip uninstall -y torch torchvision`, and then install a build for an older CUDA, as in "
    "`pip install torch torchvision --index-url https://download.pytorch.org/whl/cu126`. "
    "https://pytorch.org/get-started/locally lists them."
)


def card_faults() -> list[Message | None]:
    """For each card that torch sees, why it cannot be used. None where it can."""
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    return [_missing_code(number) for number in range(count)]


def why_no_card_is_seen() -> Message | None:
    """None if the machine seems to have none, or if CUDA_VISIBLE_DEVICES hides them."""
    has_driver = bool(shutil.which("nvidia-smi"))  # which comes with it
    if torch.version.cuda is None:
        return NO_CUDA if has_driver else None
    try:
        torch.cuda.init()  # `is_available` only warns of the cause
    except (RuntimeError, AssertionError) as error:
        cause = re.split(r"\. |\n", str(error).strip())[0]
        if "too old" in cause or (has_driver and "No CUDA GPUs" not in cause):
            return Message(
                "This torch, built for CUDA {version}, cannot use this machine's NVIDIA driver ({in_english}). "
                "To use the card, update the driver, or {remedy}",
                torch.version.cuda,
                cause,
                OLDER_BUILD,
            )
    return None


def _missing_code(number: int) -> Message | None:
    """Code for sm_80 runs on 8.0 to 8.9, and code for compute_80 is compiled for any card from 8.0 on."""
    card = torch.cuda.get_device_capability(number)
    found = (re.match(r"(sm|compute)_(\d+)(\d)", name) for name in torch.cuda.get_arch_list())
    built = [(match[1], (int(match[2]), int(match[3]))) for match in found if match]
    if not built or any(level <= card and (kind == "compute" or level[0] == card[0]) for kind, level in built):
        return None
    name = f"cuda:{number}"
    with suppress(RuntimeError, AssertionError):
        name = torch.cuda.get_device_name(number)
    oldest, newest = min(level for _, level in built), max(level for _, level in built)
    facts = Message(
        "This torch has no code for the card {name}, whose compute capability is {card}: it was built for {oldest} "
        "to {newest}.",
        name,
        "{}.{}".format(*card),
        "{}.{}".format(*oldest),
        "{}.{}".format(*newest),
    )
    if card > newest:
        return Message("{facts} To use the card, run `pip install --upgrade torch torchvision`.", facts)
    return Message("{facts} To use the card, {remedy}", facts, OLDER_BUILD)
