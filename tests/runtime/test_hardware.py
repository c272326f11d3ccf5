"""What `auto` chooses, on faked hardware."""

import shutil
from importlib import metadata
from itertools import cycle
from types import SimpleNamespace
from unittest import mock

import pytest
import torch

from engine import InputError
from engine.backends import cpu
from engine.backends.base import Placement
from engine.runtime import hardware
from engine.runtime.hardware import Hardware
from engine.runtime.runner import ModelRunner
from engine.runtime.settings import Settings
from engine.store import machine
from tests.support.places import SAMPLES

SMALL, LARGE = "OmniJev/OneJev1.6-0.8B", "OmniJev/OneJev1.6-4B"
NO_DRIVER = "Found no NVIDIA driver on your system. Please check that you have an NVIDIA GPU"
OLD_DRIVER = "The NVIDIA driver on your system is too old (found version 12040). Please update your GPU driver"


@pytest.fixture(autouse=True)
def new_machine(monkeypatch, tmp_path):
    monkeypatch.setenv("JEVLENS_CACHE_DIR", str(tmp_path / "cache"))


def fake(monkeypatch, capability=None, gigabytes=0, apple=False, cpu_bfloat16=0):
    """`cpu_bfloat16` is how many times as fast as in float32 the CPU multiplies with those instructions."""
    monkeypatch.setattr(torch.cuda, "is_available", lambda: capability is not None)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: int(capability is not None))
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device=None: capability)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_80", "sm_90a", "sm_100", "sm_120"])
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda device=None: "Tesla")
    monkeypatch.setattr(torch.cuda, "init", mock.Mock(side_effect=RuntimeError(NO_DRIVER)))
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda *_, **__: True)  # as a real T4 claims
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device=None: (gigabytes * 1e9, gigabytes * 1e9))
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: apple)
    monkeypatch.setattr(torch.mps, "recommended_max_memory", lambda: gigabytes * 1e9)
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: cpu_bfloat16 > 0)
    monkeypatch.setattr(cpu, "times_as_fast", lambda *_: cpu_bfloat16)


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


@pytest.mark.parametrize(("parts", "expected"), MACHINES.values(), ids=MACHINES)
def test_auto_suits_the_machine(monkeypatch, parts, expected):
    fake(monkeypatch, **parts)
    chosen = Hardware.choose(Settings())
    assert (chosen.kind, chosen.dtype_name, chosen.image_tokens, chosen.default_model()) == expected


@pytest.mark.parametrize(
    ("machine", "tokens"),
    [
        ({}, 256),
        ({"capability": (7, 5), "gigabytes": 7}, 4096),
        ({"capability": (8, 6), "gigabytes": 2.5}, 1024),
        ({"capability": (7, 5), "gigabytes": 0.1}, 256),
        ({"apple": True, "gigabytes": 22}, 2048),
        ({"apple": True, "gigabytes": 5}, 512),
    ],
)
def test_a_pass_holds_what_suits_the_device_and_the_memory_beside_the_weights(monkeypatch, machine, tokens):
    fake(monkeypatch, **machine)
    monkeypatch.setattr(torch.mps, "current_allocated_memory", lambda: 2 * 10**9)
    backend = mock.Mock(is_remote=False)
    assert ModelRunner(backend, Hardware.choose(Settings())).batch_tokens == tokens
    assert ModelRunner(backend, Hardware.choose(Settings(batch_tokens=300))).batch_tokens == 300


def chosen_dtype(monkeypatch, gain):
    fake(monkeypatch, cpu_bfloat16=gain)
    return Hardware.choose(Settings()).dtype_name


def test_a_cpus_dtype_is_chosen_once_whatever_later_races_would_say(monkeypatch):
    assert [chosen_dtype(monkeypatch, gain) for gain in (2, 0.5, 1)] == ["bfloat16"] * 3
    with monkeypatch.context() as patch:
        patch.setattr(cpu, "cpu_name", lambda: "another CPU that shares this home folder")
        assert [chosen_dtype(patch, gain) for gain in (1, 2)] == ["float32"] * 2
    assert chosen_dtype(monkeypatch, 1) == "bfloat16"


def test_a_choice_that_an_earlier_release_kept_still_holds(monkeypatch):
    machine.cache_folder().mkdir()
    shutil.copy(SAMPLES / "findings-v1.json", machine.findings_file())
    monkeypatch.setattr(cpu, "cpu_name", lambda: "AMD EPYC (family 26, model 2) with AVX512")
    assert chosen_dtype(monkeypatch, 1) == "bfloat16"


def test_of_two_first_starts_at_once_the_earlier_decides():
    assert machine.remembered("faster", lambda: not machine.remember("faster", True)) is True


@pytest.mark.parametrize("content", [b"", b"[1]", b'{"findings": 3}', b"\xff\xfe{", b'{"findings": {"faster": "no"}}'])
def test_damaged_findings_are_found_again(content):
    machine.cache_folder().mkdir()
    machine.findings_file().write_bytes(content)
    assert [machine.remembered("faster", lambda found=found: found) for found in (True, False)] == [True, True]


def test_a_cache_folder_that_cannot_be_made_stops_nothing(monkeypatch, tmp_path):
    (tmp_path / "cache").write_text("a file")
    assert chosen_dtype(monkeypatch, 2) == "bfloat16"


@pytest.mark.parametrize(("waits", "has_own_clock"), [([0.05, 0.01, 0.0, 0.02, 0.004], False), ([0.004], True)])
def test_a_race_is_not_swayed_by_waiting_for_a_core(monkeypatch, waits, has_own_clock):
    now, own, threads, waits = [0.0], [0.0], set(), cycle(waits)

    def side(seconds):
        now[0] += seconds + next(waits)
        own[0] += seconds * has_own_clock
        threads.add(torch.get_num_threads())

    monkeypatch.setattr(cpu, "time", SimpleNamespace(perf_counter=lambda: now[0], thread_time=lambda: own[0]))
    before = torch.get_num_threads()
    assert cpu.times_as_fast(lambda: side(0.001), lambda: side(0.002)) == pytest.approx(2)
    assert (threads, torch.get_num_threads()) == ({1}, before)


def test_the_chosen_dtype_is_said_with_where_it_is_kept(jevlens, monkeypatch):
    fake(monkeypatch, cpu_bfloat16=1.1)
    said = jevlens("ask", "-t", "Sky", "-q", "It is blue", "--dtype", "auto").err
    assert f"in float32, which suits this CPU. That choice is kept in {machine.findings_file()}" in said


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
    ("built_for", "has_driver", "failure", "card", "told"),
    [
        (None, True, "", None, "built without CUDA"),
        (None, False, "", None, None),
        ("13.0", False, NO_DRIVER, None, None),
        ("13.0", True, "No CUDA GPUs are available", None, None),
        ("13.0", True, OLD_DRIVER, None, "too old (found version 12040)). To use the card, update the driver"),
        ("13.0", False, OLD_DRIVER, None, "built for CUDA 13.0"),
        ("13.0", True, "", (6, 0), "no code for the card Tesla, whose compute capability is 6.0"),
        ("13.0", True, "", (7, 0), "download.pytorch.org/whl/cu126"),
        ("13.0", True, "", (13, 0), "pip install --upgrade torch"),
    ],
)
def test_a_card_that_torch_cannot_use_gets_the_cause_and_what_to_install(
    monkeypatch, built_for, has_driver, failure, card, told
):
    fake(monkeypatch, capability=card, gigabytes=16)
    torch.cuda.init.side_effect = RuntimeError(failure)
    monkeypatch.setattr(torch.version, "cuda", built_for)
    monkeypatch.setattr(shutil, "which", lambda program: has_driver and program == "nvidia-smi")
    monkeypatch.setattr(hardware.log, "warning", (said := []).append)
    assert [Hardware.choose(Settings(device=name)).kind for name in ("auto", "cpu")] == ["cpu", "cpu"]
    with pytest.raises(InputError) as refusal:
        Hardware.choose(Settings(device="cuda"))
    assert [(told or "no device") in text for text in (*said, str(refusal.value))] == [True] * (2 if told else 1)


def test_auto_passes_over_an_old_card_to_one_that_works(monkeypatch):
    fake(monkeypatch, capability=(6, 1), gigabytes=8)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (6, 1) if device == 0 else (8, 6))
    assert Hardware.choose(Settings()).device_name == "cuda:1"


def test_colabs_old_torchao_gets_a_command_that_replaces_it(monkeypatch):
    monkeypatch.setattr(metadata, "version", lambda name: "0.10.0")
    with pytest.raises(InputError, match=r'found: 0.10.0.*pip install "torchao>=0.15"'):
        Hardware.choose(Settings(weights="int8"))
