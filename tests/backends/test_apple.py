"""Every operation on the path has a kernel for Apple's GPUs, by torch's own table of them. No such GPU is run."""

import os
from functools import cache
from importlib import resources
from types import SimpleNamespace

import pytest
import torch
import yaml
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from engine import Engine
from engine.backends import attending
from engine.backends.generic import pretrained
from engine.backends.qwen35 import delta
from engine.diagnostics.reference import Reference
from engine.media.sources import media_items
from engine.protocol.compose import compose, read_questions
from tests.support.clips import clip
from tests.support.engines import distance, fresh, noise, probabilities

QUESTIONS = ["Fine", "Long " * 150, "Which? [a | b | c]"]
# Attention is split by device before it gets here.
TWINS = {"_scaled_dot_product_flash_attention_for_cpu": "_scaled_dot_product_attention_math_for_mps"}


@cache
def table():
    text = (resources.files("torchgen") / "packaged/ATen/native/native_functions.yaml").read_text(encoding="utf-8")
    return {entry["func"].partition("(")[0]: entry for entry in yaml.load(text, yaml.CSafeLoader)}


def runs_on_apple(name):
    entry = table()[TWINS.get(name, name)]
    keys = {key.strip() for keys in entry.get("dispatch", {}) for key in keys.split(",")}
    if "MPS" in keys or any(key.startswith("Composite") and "Nested" not in key for key in keys):
        return True
    return runs_on_apple(entry["structured_delegate"]) if "structured_delegate" in entry else not keys


class Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names, self.dtypes = set(), set()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        with self:
            output = operation.decompose(*args, **kwargs or {})
        if output is NotImplemented:
            output = operation(*args, **kwargs or {})
            self.names.add(operation.name().removeprefix("aten::"))
            self.dtypes |= {leaf.dtype for leaf in tree_leaves(output) if isinstance(leaf, torch.Tensor)}
        return output


@pytest.fixture
def as_on_apple(monkeypatch):
    monkeypatch.setattr(delta, "SOLVES_ONE_BY_ONE", ("cpu",))
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)


def test_no_operation_is_missing_or_in_float64(tiny_folder, as_on_apple):
    engine = Engine.load(tiny_folder, "cpu", "float16")
    planned = engine.local.plan(compose(media_items([noise(64, 64), clip()]), "Look", read_questions(QUESTIONS)))
    with Recorder() as recorder:
        engine.local.answer(planned)
    print(len(recorder.names), "operations")
    assert {"bmm", "cumsum", "index.Tensor"} <= recorder.names
    assert [name for name in sorted(recorder.names) if not runs_on_apple(name)] == []
    assert torch.float64 not in recorder.dtypes
    assert not runs_on_apple("mkldnn_linear")


def test_the_solve_made_of_products_gives_the_same_answers(tiny, request):
    asked = noise(200, 200), "Look", QUESTIONS
    expected = probabilities(fresh(tiny).ask(*asked))
    request.getfixturevalue("as_on_apple")
    assert distance(probabilities(tiny.ask(*asked)), expected) < 1e-5


@pytest.mark.parametrize(("version", "wrong"), [("2.8.0", True), ("2.13.1", True), ("2.14.0", False)])
def test_the_fused_attention_kernel_is_distrusted_on_the_releases_in_which_it_is_wrong(monkeypatch, version, wrong):
    monkeypatch.setattr(torch, "__version__", type(torch.__version__)(version))
    assert [attending.fused_kernel_is_wrong(torch.device(name)) for name in ("mps", "cuda")] == [wrong, False]


@pytest.mark.parametrize("model", ["tiny", pytest.param("shallow", marks=pytest.mark.slow)])
def test_there_neither_backend_nor_verifys_reference_calls_it(model, request, monkeypatch):
    engine, folder = request.getfixturevalue(model), request.getfixturevalue(f"{model}_folder")
    asked = compose(media_items(noise(200, 200)), "Look", read_questions(["Fine", "Which? [a | b | c]"]))
    expected = probabilities(engine.local.decide(asked))
    monkeypatch.setattr(attending, "fused_kernel_is_wrong", lambda device: True)
    monkeypatch.setattr(attending, "QUERIES_AT_ONCE", 50)
    monkeypatch.delattr(torch.nn.functional, "scaled_dot_product_attention")
    engine = Engine.load(folder, "cpu", "float32")
    assert distance(probabilities(engine.local.decide(asked)), expected) < 1e-4
    assert Reference(folder, torch.float32)._model.config._attn_implementation == "eager"


@pytest.mark.parametrize("size", [1, 2, 63, 80])
def test_it_stays_exact_when_all_keys_are_alike(size):
    """A flat picture has such keys, and there a power series would cancel huge terms."""
    lower = torch.full((3, size, size), 0.99).tril()
    expected = torch.linalg.inv(lower.double().tril(-1) + torch.eye(size))
    assert (delta._inverse_by_products(lower) - expected).abs().max() < 1e-5


@pytest.mark.parametrize(("device", "expected"), [("mps", "1"), ("cpu", "")])
def test_transformers_loads_onto_apples_gpu_from_one_thread(monkeypatch, device, expected):
    monkeypatch.setenv("HF_DEACTIVATE_ASYNC_LOAD", "")
    kind = SimpleNamespace(from_pretrained=lambda *_, **__: os.environ["HF_DEACTIVATE_ASYNC_LOAD"])
    assert pretrained("any", torch.device(device), kind) == expected
