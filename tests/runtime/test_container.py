"""A container's limits, in made-up files of both versions of cgroups."""

import pytest
import torch

from engine import Engine, InputError
from engine.runtime import container
from engine.runtime.hardware import Hardware
from engine.runtime.local_model import LocalModel
from engine.runtime.runner import PREFIX_BYTES
from engine.runtime.settings import Settings
from engine.server.service import decoder_count

GB = 10**9


@pytest.fixture
def limit(monkeypatch, tmp_path):
    def write(files, groups="0::/"):
        for name, content in (files | {"own": groups}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{content}\n")

    monkeypatch.setattr(container, "MOUNT", tmp_path)
    monkeypatch.setattr(container, "OWN_GROUPS", tmp_path / "own")
    return write


VERSION_2 = {"cpu.max": "150000 100000", "memory.max": 4 * GB, "memory.current": 3 * GB}
VERSION_2["memory.stat"] = f"anon {GB}\nactive_file {GB}\ninactive_file {GB}"
VERSION_1 = {"cpu,cpuacct/a/cpu.cfs_quota_us": 200000, "cpu,cpuacct/a/cpu.cfs_period_us": 100000}
VERSION_1 |= {"memory/memory.limit_in_bytes": 4 * GB, "memory/memory.usage_in_bytes": 2 * GB}
VERSION_1["memory/memory.stat"] = f"inactive_file 0\ntotal_inactive_file {GB}"
UNLIMITED = {"cpu.max": "max 100000", "memory.max": "max", "memory/memory.limit_in_bytes": 2**63 - 4096}
UNLIMITED |= {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000}


@pytest.mark.parametrize(
    ("files", "groups", "expected"),
    [
        (VERSION_2, "0::/", (2, 3 * GB)),
        ({f"job/{name}": value for name, value in VERSION_2.items()} | UNLIMITED, "0::/job/step", (2, 3 * GB)),
        (VERSION_1, "4:memory:/docker/unseen\n1:cpu,cpuacct:/a\n0::/", (2, 3 * GB)),
        (UNLIMITED, "0::/", (None, None)),
        ({}, "", (None, None)),
    ],
    ids=["docker", "a group above", "version 1", "no limits", "no cgroups"],
)
def test_the_limits_are_read(limit, files, groups, expected):
    limit(files, groups)
    assert (container.cpu_limit(), container.free_memory()) == expected


@pytest.mark.parametrize(("chosen", "expected"), [(None, [2]), ("OMP_NUM_THREADS", [])])
def test_torch_keeps_to_the_quota_unless_the_user_has_chosen(limit, monkeypatch, chosen, expected):
    limit(VERSION_2)
    for name in ("OMP_NUM_THREADS", "MKL_NUM_THREADS"):
        monkeypatch.setenv(name, "64") if name == chosen else monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 64)
    monkeypatch.setattr(torch, "set_num_threads", (counts := []).append)
    Hardware.choose(Settings(device="cpu", dtype="float32"))
    assert counts == expected


def test_a_model_that_would_get_the_container_killed_is_refused(limit, jevlens, tiny_folder):
    limit({"memory.max": GB // 2})
    done = jevlens("ask", "-q", "A")
    assert (done.code, "Loading" in done.err) == (2, False)
    assert "this container's limit leaves 0.5 GB" in done.err and "--dtype bfloat16" in done.err
    with pytest.raises(InputError, match="load a smaller model"):
        Engine.load(tiny_folder, "cpu", "bfloat16")


def test_the_caches_and_the_decoders_fit_what_is_left(limit, tiny):
    limit({"memory.max": GB})
    caches = LocalModel(tiny.local.info, tiny.local.planner, tiny.local.runner.backend).cache_use()
    assert sum(cache["budget"] for cache in caches.values()) <= GB / 4 < PREFIX_BYTES
    assert (decoder_count(), tiny.local.info.hardware.has_room_for(1.7 * GB)) == (2, False)
