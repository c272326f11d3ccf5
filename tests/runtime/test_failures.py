"""Running out of memory, and logits that are not numbers."""

import pytest
import torch

from engine import Engine, ModelError
from engine.backends.checkpoint import Checkpoint
from engine.runtime.local_model import LocalModel
from tests.support.engines import distance, fresh, noise, probabilities, statements


def cuda_runs_out():
    raise torch.OutOfMemoryError("CUDA out of memory")


def apple_runs_out():
    raise RuntimeError("MPS backend out of memory (MPS allocated: 17.5 GB)")


def the_cpu_runs_out():
    torch.empty(2**60, dtype=torch.uint8)


@pytest.mark.parametrize("run_out", [cuda_runs_out, apple_runs_out, the_cpu_runs_out])
def test_a_batch_that_does_not_fit_is_retried_smaller_with_the_caches_dropped(tiny, monkeypatch, run_out):
    expected = fresh(tiny).ask(noise(64, 64), "", statements(13))
    tiny.ask(noise(64, 64, 5), "", ["Fills the caches"])
    backend = tiny.local.runner.backend
    score = backend.score
    monkeypatch.setattr(backend, "score", lambda groups: run_out() if len(groups[0].branches) > 4 else score(groups))
    result = tiny.ask(noise(64, 64), "", statements(13))
    assert distance(probabilities(result), probabilities(expected)) < 1e-5
    assert result.jevlens.tokens_computed == result.usage.input_tokens
    assert any("Memory ran short" in warning for warning in result.warnings)
    assert tiny.local.runner.prefixes.nbytes == tiny.local.runner.features.nbytes == 0


def test_later_requests_start_at_the_size_that_fitted_and_known_answers_keep_their_warning(tiny, monkeypatch):
    score, tried = tiny.local.runner.backend.score, []

    def cramped(groups):
        tried.append(len(groups[0].branches))
        return cuda_runs_out() if tried[-1] > 4 else score(groups)

    monkeypatch.setattr(tiny.local.runner.backend, "score", cramped)
    first = tiny.ask(questions=statements(13))
    tried.clear()
    assert not any("Memory" in warning for warning in tiny.ask(questions=statements(13, start=20)).warnings)
    assert max(tried) <= 4
    assert tiny.ask(questions=statements(13)).warnings == first.warnings


@pytest.mark.parametrize("operation", ["encode", "extend", "score"])
def test_when_nothing_fits_the_error_says_what_to_lower_and_the_engine_lives_on(tiny, monkeypatch, operation):
    with monkeypatch.context() as patch:
        patch.setattr(tiny.local.runner.backend, operation, lambda *_: cuda_runs_out())
        with pytest.raises(ModelError, match=r"Lower max_image_tokens \(now 1024\)"):
            tiny.ask(noise(64, 64), "", ["Fine"])
    assert tiny.ask(noise(64, 64), "", ["Fine"]).jevlens.tokens_computed > 0
    assert tiny.local.runner.batch_tokens == 1024  # smaller batches did not help, so they are not kept


def test_other_errors_are_not_taken_for_memory(tiny, monkeypatch):
    monkeypatch.setattr(tiny.local.runner.backend, "score", lambda *_: torch.ones(2) @ torch.ones(3))
    with pytest.raises(RuntimeError, match="inconsistent tensor size"):
        tiny.ask(questions=["Fine"])


def test_a_model_too_large_to_load_says_so(tiny_folder, monkeypatch):
    monkeypatch.setattr(Checkpoint, "onejev_backend", lambda *_: cuda_runs_out())
    with pytest.raises(ModelError, match="tiny does not fit in memory"):
        Engine.load(tiny_folder)


@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_logits_that_are_not_finite_are_an_error_every_time(tiny, monkeypatch, value):
    norm = tiny.local.runner.backend._network.decoder.norm
    monkeypatch.setattr(norm, "scale", torch.full_like(norm.weight, value))
    for _ in range(2):
        with pytest.raises(ModelError, match="not finite"):
            tiny.ask(questions=["Fine"])


def test_a_model_that_ignores_the_labels_is_flagged_in_every_result(tiny):
    for question in ("One", "Two", "Two"):
        assert "does not fit this prompt" in tiny.ask(questions=[question]).warnings[0]


def test_whether_a_model_fits_is_not_decided_by_the_first_request(tiny):
    def share_after(question):
        engine = Engine(LocalModel(tiny.local.info, tiny.local.planner, tiny.local.runner.backend))
        result = engine.ask(questions=[question])
        assert result.jevlens.tokens_computed == result.usage.input_tokens
        return engine.local.probe.label_share

    assert share_after("A") == share_after(f"Which? [{'|'.join(map(str, range(256)))}]")
