import pytest

from engine.backends import packing
from engine.backends.qwen35 import delta
from engine.prompt import planner


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_the_stand_in_passes(jevlens, dtype):
    done = jevlens("verify", "--dtype", dtype)
    assert (done.code, done.out.count("\nok ")) == (0, 4)


def forget_the_memory(monkeypatch):
    rule = delta.delta_rule
    monkeypatch.setattr(delta, "delta_rule", lambda *a: rule(*a[:4], a[4] * 0, *a[5:]))


def let_questions_see_each_other(monkeypatch):
    mask = packing.attention_mask
    monkeypatch.setattr(packing, "attention_mask", lambda lengths, *rest: mask([sum(lengths)], *rest))


def mix_up_the_prefixes(monkeypatch):
    states = delta._states
    monkeypatch.setattr(delta, "_states", lambda *given: states(*given)[::-1])


def key_prefixes_by_their_last_tokens(monkeypatch):
    key = planner.cache_key
    monkeypatch.setattr(planner, "cache_key", lambda first, *rest: key(first[-4:], *rest))


@pytest.mark.parametrize(
    ("fault", "dtype", "check"),
    [
        (forget_the_memory, "bfloat16", "Fast path"),
        (let_questions_see_each_other, "float32", "Batched"),
        (key_prefixes_by_their_last_tokens, "float32", "Cached"),
        (mix_up_the_prefixes, "float32", "Sharing passes"),
    ],
)
def test_a_broken_engine_fails(jevlens, monkeypatch, fault, dtype, check):
    fault(monkeypatch)
    done = jevlens("verify", "--dtype", dtype)
    assert done.code == 1
    assert f"MISMATCH  {check}" in done.out


def test_int8_is_announced_and_its_shift_is_measured(jevlens):
    done = jevlens("verify", "--weights", "int8")
    assert done.code == 0
    assert "answers shift" in done.err
    assert 1e-3 < float(done.out.splitlines()[1].partition("largest")[2]) < 0.1
