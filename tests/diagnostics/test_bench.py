"""The benchmark measures what it says. How fast anything is, is no test's business."""

import json

import pytest
import torch
from rich.console import Console
from torch import nn

from engine.backends.linear import stored
from engine.diagnostics.bench import race
from engine.diagnostics.bench.meters import count_operations
from engine.render.benchmark import benchmark_table
from engine.runtime import hardware
from engine.runtime.settings import Settings


def test_all_sides_answer_alike_and_each_case_finds_only_its_own_caches(jevlens, light_folder, monkeypatch):
    monkeypatch.setenv("JEVLENS_MODEL", str(light_folder))
    monkeypatch.setattr(race, "_dtypes_worth_trying", lambda *_: ["float32"])  # so that it is as long on every CPU
    baselines = "upstream,transformers,bfloat16"
    done = jevlens("bench", "--rounds", 1, "--json", "--max-image-tokens", 200, "--baselines", baselines)
    report = json.loads(done.out)
    assert (list(report["sides"]), report["notes"]) == (["jevlens", *baselines.split(",")], [])
    assert report["picture"] == {"size": [1280, 720], "seen_at": [576, 320]}
    *wide, narrow = (side["largest_difference"] for side in report["sides"].values())
    assert max(wide) < 1e-4 < narrow < 0.03
    assert all(side["peak_bytes"] > 1e8 for side in report["sides"].values())
    picture, questions, task, one = report["sides"]["jevlens"]["cases"].values()
    assert min(picture["tokens_computed"], task["tokens_computed"]) > questions["tokens_computed"] + 180
    assert picture["tokens_computed"] - task["tokens_computed"] == 3  # by which the two tasks differ
    assert questions["tokens_computed"] == pytest.approx(13 * one["tokens_computed"], rel=0.02)
    assert picture["operations"] > task["operations"] > questions["operations"] > one["operations"] > 0
    assert report["sides"]["jevlens"]["photo"]["operations"] > 0
    for name, best in report["best_dtypes"].items():
        assert best["seconds"]["float32"] == report["sides"][name]["cases"]["New picture"]["best_s"]
        assert best["seconds"][best["dtype"]] == min(best["seconds"].values())
    assert report["best_dtypes"]["jevlens"]["seconds"].keys() == {"float32", "bfloat16"}
    console = Console(width=200, record=True)
    console.print(benchmark_table(report))
    assert console.export_text().count("x as fast") == 15


@pytest.mark.parametrize(
    ("has_bfloat16", "ours", "tried"),
    [(False, "float32", 1), (False, "bfloat16", 2), (True, "float32", 2), (True, "bfloat16", 2)],
)
def test_each_side_also_runs_in_the_other_dtype_that_this_cpu_has(monkeypatch, has_bfloat16, ours, tried):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: has_bfloat16)
    monkeypatch.setattr(hardware, "bfloat16_pays", lambda: False)
    settings = Settings(device="cpu", dtype=ours)
    dtypes = race._dtypes_worth_trying(settings, hardware.Hardware.choose(settings))
    assert (dtypes[0], set(dtypes)) == (ours, set(["float32", "bfloat16"][:tried]))


def test_operations_are_counted_however_the_weights_are_stored():
    linear, x = nn.Linear(8, 16), torch.ones(3, 8)
    with torch.inference_mode():
        for layer in (linear, stored(linear, int8=False)):
            assert count_operations(lambda layer=layer: layer(x)) == 2 * 3 * 8 * 16
