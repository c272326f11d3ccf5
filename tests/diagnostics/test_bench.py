"""The benchmark measures what it says. How fast anything is, is no test's business."""

import json

import torch
from rich.console import Console
from torch import nn

from engine.backends.linear import stored
from engine.diagnostics.bench.meters import count_operations
from engine.render.benchmark import benchmark_table


def test_all_sides_answer_alike_and_each_case_finds_only_its_own_caches(jevlens):
    baselines = "upstream,transformers,bfloat16"
    done = jevlens("bench", "--rounds", 1, "--json", "--max-image-tokens", 200, "--baselines", baselines)
    report = json.loads(done.out)
    assert (list(report["sides"]), report["notes"]) == (["jevlens", *baselines.split(",")], [])
    assert report["picture"] == {"size": [1280, 720], "seen_at": [576, 320]}
    *wide, narrow = (side["largest_difference"] for side in report["sides"].values())
    assert max(wide) < 1e-4 < narrow < 0.03
    assert all(side["peak_bytes"] > 1e8 for side in report["sides"].values())
    picture, questions, task, one = report["sides"]["jevlens"]["cases"].values()
    assert picture["tokens_computed"] == task["tokens_computed"] > questions["tokens_computed"] + 180
    assert questions["tokens_computed"] == 13 * one["tokens_computed"]
    assert picture["operations"] > task["operations"] > questions["operations"] > one["operations"] > 0
    console = Console(width=200, record=True)
    console.print(benchmark_table(report))
    assert console.export_text().count("x as fast") == 12


def test_operations_are_counted_however_the_weights_are_stored():
    linear, x = nn.Linear(8, 16), torch.ones(3, 8)
    with torch.inference_mode():
        for layer in (linear, stored(linear, int8=False)):
            assert count_operations(lambda layer=layer: layer(x)) == 2 * 3 * 8 * 16
