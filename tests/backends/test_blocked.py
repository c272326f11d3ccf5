"""Attention in blocks equals torch's, whether or not it is the faster on this CPU."""

from unittest import mock

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional as F

from engine import Engine
from engine.backends import blocked, cpu, packing, torch_internals
from engine.backends.linear import can_pack
from engine.diagnostics.scenes import home_screen
from tests.support.engines import fresh

pytestmark = pytest.mark.skipif(not can_pack(torch.empty(0)), reason="oneDNN is used only on x86")
DTYPES = [dtype for dtype in (torch.float32, torch.bfloat16) if can_pack(torch.empty(0, dtype=dtype))]


@settings(max_examples=25)
@given(
    st.sampled_from(DTYPES),
    st.integers(1, 2),
    st.integers(1, 2),
    st.sampled_from([1, 3, 4]),
    st.lists(st.integers(1, 300), min_size=1, max_size=3),
    st.none() | st.integers(0, 70),
)
def test_blocks_equal_torchs_kernel(dtype, batch, key_heads, group, lengths, past):
    torch.manual_seed(0)
    query = torch.randn(batch, sum(lengths), key_heads * group, 16).transpose(1, 2).to(dtype)
    key, value = torch.randn(2, batch, sum(lengths) + (past or 0), key_heads, 16).transpose(2, 3).to(dtype)
    mask = None if past is None else packing.attention_mask(lengths, past, dtype, query.device)
    wide = [None if one is None else one.float() for one in (query, key, value, mask)]
    expected = F.scaled_dot_product_attention(*wide, enable_gqa=True)
    found = blocked.attend_in_blocks(query, key, value, mask, 0.25)
    torch.testing.assert_close(found.float(), expected, rtol=0, atol=1e-5 if dtype == torch.float32 else 0.1)


@pytest.mark.parametrize("shift", [-500, 500])
def test_scores_beyond_the_range_of_a_plain_exponential_give_the_same(shift):
    query, key, value = torch.randn(3, 1, 2, 40, 16, generator=torch.Generator().manual_seed(0))
    query[..., 0], key[..., 0] = 4, shift
    found = blocked.attend_in_blocks(query, key, value, None, 0.25)
    torch.testing.assert_close(found, F.scaled_dot_product_attention(query, key, value), rtol=0, atol=1e-3)


@pytest.mark.parametrize(("rounds", "gain", "pays"), [(False, 2, True), (False, 1, False), (True, 2, False)])
def test_batches_go_through_onednn_only_where_that_is_exact_and_faster(monkeypatch, rounds, gain, pays):
    """A CPU with AMX rounds, which is played here."""

    def product(one, other):
        return torch.bmm(one.bfloat16().float() if rounds else one, other)

    monkeypatch.setattr(cpu, "batches_through_onednn", lambda: mock.patch.object(torch.Tensor, "__matmul__", product))
    monkeypatch.setattr(cpu, "times_as_fast", lambda *_: gain)
    assert cpu._race_batches() == pays


def test_a_request_leaves_torchs_precision_as_it_was(tiny, monkeypatch):
    monkeypatch.setattr(cpu, "onednn_batches_pay", torch_internals.can_batch_through_onednn)
    before = torch.get_float32_matmul_precision()
    tiny.ask(questions=["Fine"])
    assert torch.get_float32_matmul_precision() == before


@pytest.mark.parametrize("model", ["light_folder", "shallow_folder"])
def test_both_backends_use_blocks_only_where_they_pay_and_answer_alike(model, request, monkeypatch):
    masks, results, attend_block = [], [], blocked.attend_block
    monkeypatch.setattr(blocked, "FEWEST", 2)
    monkeypatch.setattr(blocked, "attend_block", lambda *given: masks.append(given[3]) or attend_block(*given))
    for pays in (False, True):
        monkeypatch.setattr(cpu, "blocks_pay", lambda dtype, pays=pays: pays)
        engine = fresh(Engine.load(request.getfixturevalue(model), "cpu", "float32", 128))
        engine.ask(home_screen(320, 320, seed=1), "", ["It is a phone"], explain=True)  # which switches the attention
        masks.clear()
        results.append(engine.ask(home_screen(320, 320), "", ["It is a phone", "Which? [a | b | c]", "It is red"]))
        assert {mask is None for mask in masks} == ({True, False} if pays else set())  # the tower's, the decoder's
    for name, answer in results[0].answers.items():
        assert results[1].answers[name].distribution == pytest.approx(answer.distribution, abs=1e-5)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("gain", [0.8, 1.6])
def test_the_race_runs_both_kinds_once_for_a_machine(monkeypatch, tmp_path, dtype, gain):
    outputs = []
    monkeypatch.setenv("JEVLENS_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(cpu, "has_avx512", lambda: True)
    monkeypatch.setattr(cpu, "times_as_fast", lambda one, other: outputs.extend([one(), other()[0]]) or gain)
    assert [cpu.blocks_pay.__wrapped__(dtype) for _ in range(2)] == [gain > 1] * 2
    ours, torchs = outputs
    torch.testing.assert_close(ours, torchs, rtol=0, atol=0.02)
