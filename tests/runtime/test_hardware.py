"""What `auto` chooses, on faked hardware."""

import shutil
from importlib import metadata

import pytest
import torch

from engine import InputError
from engine.backends.base import Placement
from engine.runtime import hardware
from engine.runtime.hardware import Hardware
from engine.runtime.settings import Settings

SMALL, LARGE = "OmniJev/OneJev1.6-0.8B", "OmniJev/OneJev1.6-4B"


def fake(monkeypatch, capability=None, gigabytes=0, apple=False, cpu_bfloat16=0):
    """`cpu_bfloat16` is how many times as fast as in float32 the CPU multiplies with those instructions."""
    monkeypatch.setattr(torch.cuda, "is_available", lambda: capability is not None)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: int(capability is not None))
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device=None: capability)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda *_, **__: True)  # as a real T4 claims
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device=None: (gigabytes * 1e9, gigabytes * 1e9))
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: apple)
    monkeypatch.setattr(torch.mps, "recommended_max_memory", lambda: gigabytes * 1e9)
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: cpu_bfloat16 > 0)
    monkeypatch.setattr(
        hardware, "multiply_rate", lambda _, dtype, size: cpu_bfloat16 if dtype == torch.bfloat16 else 1
    )


MACHINES = {
    "T4": (dict(capability=(7, 5), gigabytes=15), ("cuda", "float16", 4096, LARGE)),
    "A100": (dict(capability=(8, 0), gigabytes=40), ("cuda", "bfloat16", 4096, LARGE)),
    "8 GB card": (dict(capability=(8, 9), gigabytes=8), ("cuda", "bfloat16", 4096, SMALL)),
    "16 GB Mac": (dict(apple=True, gigabytes=11.4), ("mps", "float16", 2048, SMALL)),
    "24 GB Mac": (dict(apple=True, gigabytes=17.2), ("mps", "float16", 2048, LARGE)),
    "8 GB Mac": (dict(apple=True, gigabytes=5.7), ("mps", "float16", 2048, SMALL)),
    "AVX2 CPU": ({}, ("cpu", "float32", 1024, SMALL)),
    "CPU with bfloat16": (dict(cpu_bfloat16=4), ("cpu", "bfloat16", 1024, SMALL)),
    "CPU that gains little by it": (dict(cpu_bfloat16=1.2), ("cpu", "float32", 1024, SMALL)),
}


@pytest.mark.parametrize(("machine", "expected"), MACHINES.values(), ids=MACHINES)
def test_auto_suits_the_machine(monkeypatch, machine, expected):
    fake(monkeypatch, **machine)
    chosen = Hardware.choose(Settings())
    assert (chosen.kind, chosen.dtype_name, chosen.image_tokens, chosen.default_model()) == expected


def test_what_the_user_names_is_kept_and_the_rest_follows(monkeypatch):
    fake(monkeypatch, capability=(7, 5), gigabytes=15)
    assert Hardware.choose(Settings("auto", "cpu", "auto", 200)) == Hardware(
        Placement((torch.device("cpu"),), torch.float32), 200
    )
    assert Hardware.choose(Settings("auto", "cuda:0", "float32")).default_model() == SMALL


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (dict(device="cuda"), 'no device "cuda" on this machine. Choose from: auto, cpu'),
        (dict(dtype="int4"), 'no dtype "int4"'),
        (dict(max_image_tokens=0), "above 0"),
    ],
)
def test_what_the_machine_lacks_is_refused(monkeypatch, options, message):
    fake(monkeypatch)
    with pytest.raises(InputError, match=message):
        Hardware.choose(Settings(**options))


@pytest.mark.parametrize(
    ("built_for", "has_card", "is_told"), [(None, True, True), (None, False, False), ("13.0", True, False)]
)
def test_a_card_that_torch_was_not_built_for_gets_what_to_install(monkeypatch, built_for, has_card, is_told):
    fake(monkeypatch)
    monkeypatch.setattr(torch.version, "cuda", built_for)
    monkeypatch.setattr(shutil, "which", lambda program: has_card and program == "nvidia-smi")
    monkeypatch.setattr(hardware.log, "warning", (said := []).append)
    assert [Hardware.choose(Settings(device=name)).kind for name in ("auto", "cpu")] == ["cpu", "cpu"]
    with pytest.raises(InputError) as refusal:
        Hardware.choose(Settings(device="cuda"))
    assert ["pip install torch torchvision --index-url" in text for text in (*said, str(refusal.value))] == (
        [True, True] if is_told else [False]
    )


def test_colabs_old_torchao_gets_a_command_that_replaces_it(monkeypatch):
    monkeypatch.setattr(metadata, "version", lambda name: "0.10.0")
    with pytest.raises(InputError, match=r'found: 0.10.0.*pip install "torchao>=0.15"'):
        Hardware.choose(Settings(weights="int8"))
