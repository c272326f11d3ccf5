"""Our decoder pass gives what plain transformers and upstream give."""

import dataclasses

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers.models.qwen2_vl.image_processing_qwen2_vl import smart_resize

from engine import Engine
from engine.backends.grid_sizer import token_grid
from engine.backends.qwen35.delta import DeltaState, delta_rule
from tests.support import standin
from tests.support.engines import distance, noise, probabilities, statements
from tests.support.oracles import Plain, Upstream

TOLERANCE = 1e-4


def noul(text):
    return {"type": "noul", "instructions": text}


def request(questions, *pictures, state=None):
    return {
        "state": state
        or {"task": "Inspect the screen 屏幕", "screens": [f"<image:{i + 1}>" for i in range(len(pictures))]},
        "questions": {f"q{i}": question for i, question in enumerate(questions)},
        "media": [{"type": "image", "image": picture} for picture in pictures],
    }


MIXED = [
    {"type": "noul", "instructions": " It is late ", "criteria": {"true": "after six", "false": ""}},
    {"type": "choice", "instructions": {"pick": ["one"]}, "criteria": {"a": None, "b": {"x": 1}, "c": " see "}},
    {"type": "score", "criteria": ["low", "middling", "high", "extreme"]},
    {"type": "choice", "criteria": {"only": None}},
    {"type": "noul"},
]
CASES = {
    "1 question": request([noul("The WeChat (微信) icon is visible")], noise(320, 256)),
    "13 questions": request(map(noul, statements(13)), noise(500, 333)),
    "very unequal lengths": request([noul("A"), noul("long words, " * 200), noul("mid " * 30)], noise(256, 320)),
    "30 options": request([{"type": "choice", "criteria": {f"o{i}": f"number {i}" for i in range(30)}}], noise(64, 90)),
    "three pictures": request(MIXED, noise(320, 256, 1), noise(200, 600, 2), noise(320, 256, 3)),
    "text only": request(MIXED, state="The export button crashes in Safari.\n"),
}
cases = pytest.mark.parametrize("body", CASES.values(), ids=CASES)


@pytest.fixture(scope="module")
def plain(tiny_folder):
    return Plain(tiny_folder)


@pytest.fixture(scope="module")
def upstream(tiny_folder):
    return Upstream(tiny_folder)


@cases
def test_answers_are_those_of_each_whole_prompt_in_plain_transformers(tiny, plain, body):
    expected, lengths = plain.run(body)
    assert distance(probabilities(tiny.decide(body)), expected) < TOLERANCE
    alone = [tiny.decide(body | {"questions": {name: question}}) for name, question in body["questions"].items()]
    assert [result.usage.input_tokens for result in alone] == lengths


@cases
def test_the_response_is_upstreams(tiny, upstream, body):
    ours, theirs = tiny.decide(body).to_dict(), upstream.run(body)
    assert ours["usage"] == theirs["usage"]
    for name, answer in theirs["answers"].items():
        assert ours["answers"][name].keys() == answer.keys()
        for field, value in answer.items():
            assert ours["answers"][name][field] == pytest.approx(value, abs=TOLERANCE)


@pytest.mark.slow
@cases
@pytest.mark.parametrize("part", DeltaState._fields)
def test_the_comparison_notices_a_lost_state(tiny, plain, monkeypatch, body, part):
    backend = tiny.local.runner.backend
    extend = backend.extend

    def forgetful(spans):
        (prefix,) = extend(spans)
        layers = [s._replace(**{part: getattr(s, part) * 0}) if isinstance(s, DeltaState) else s for s in prefix.layers]
        return [dataclasses.replace(prefix, layers=tuple(layers))]

    monkeypatch.setattr(backend, "extend", forgetful)
    assert distance(probabilities(tiny.decide(body)), plain.run(body)[0]) > TOLERANCE


def test_a_prefix_run_in_several_passes_gives_the_same(tiny, plain):
    tiny.local.runner.batch_tokens = 50
    body = CASES["three pictures"]
    assert distance(probabilities(tiny.decide(body)), plain.run(body)[0]) < TOLERANCE


def test_a_question_longer_than_a_batch_is_run_in_steps_and_gives_the_same(tiny, plain, monkeypatch):
    tiny.local.runner.batch_tokens, body, scored = 128, CASES["very unequal lengths"], []
    score = tiny.local.runner.backend.score
    monkeypatch.setattr(
        tiny.local.runner.backend, "score", lambda groups: scored.extend(groups[0].branches) or score(groups)
    )
    result = tiny.decide(body)
    assert distance(probabilities(result), plain.run(body)[0]) < TOLERANCE
    assert max(len(branch.tokens) for branch in scored) <= 128
    assert result.jevlens.tokens_computed == result.usage.input_tokens


@pytest.mark.slow
def test_the_large_sizes_layout_with_an_untied_head_in_shards(tmp_path):
    folder = standin.build("tiny-untied", tmp_path, shard_size="20MB")
    assert len(list(folder.glob("*.safetensors"))) > 1
    ours = Engine.load(folder, "cpu", "float32").decide(CASES["three pictures"])
    assert distance(probabilities(ours), Plain(folder).run(CASES["three pictures"])[0]) < TOLERANCE


def test_a_picture_over_the_budget_is_scaled_as_the_processor_would_and_the_result_says_so(tiny, plain):
    body = request([noul("It is large")], noise(1600, 1200))
    result = tiny.decide(body)
    expected, lengths = plain.run(body, size={"shortest_edge": 65536, "longest_edge": 1024 * 32 * 32})
    assert distance(probabilities(result), expected) < TOLERANCE
    assert [result.usage.input_tokens] == lengths
    assert any("from 1600x1200 to 1152x864" in warning for warning in result.warnings)
    assert not any("scaled" in warning for warning in tiny.decide(CASES["13 questions"]).warnings)


@settings(max_examples=500)
@given(st.integers(1, 9000), st.integers(1, 9000), st.sampled_from([1, 7, 64, 1024, 4096]))
def test_the_token_grid_is_the_processors_wherever_that_keeps_to_the_budget(width, height, most):
    fewest = min(64, most)
    columns, rows = token_grid((width, height), 32, fewest, most)
    assert 1 <= columns * rows <= most
    if max(width, height) <= 200 * min(width, height):
        high, wide = smart_resize(height, width, 32, fewest * 1024, most * 1024)
        assert (columns * 32, rows * 32) == (wide, high) or wide * high > most * 1024


@pytest.mark.parametrize("strongest_decay", [0.01, 40.0])
def test_the_chunked_delta_rule_is_the_plain_recurrence(strongest_decay):
    torch.manual_seed(0)
    rows_by_step, chunk = [3, 2, 2], 17
    shape = sum(rows_by_step), 4, chunk
    query_key = torch.nn.functional.normalize(torch.randn(shape[0], 2, 2, chunk, 8), dim=-1)  # each serves two heads
    value, decay, rate = torch.randn(*shape, 6), -strongest_decay * torch.rand(shape) ** 4, torch.rand(shape)
    memories = torch.randn(3, 4, 8, 6)  # (rows, heads, key size, value size)

    def by_key_head(memories):
        return memories.unflatten(1, (2, 2)).transpose(2, 3).flatten(3)

    final = by_key_head(memories)
    reads = delta_rule(query_key, value, decay, rate, final, rows_by_step, keep_memory=True)
    for c, row in enumerate(row for rows in rows_by_step for row in range(rows)):
        for t in range(chunk):
            q, k = query_key[c, :, :, t, None].repeat_interleave(2, 0).unbind(1)
            memory = memories[row] * decay[c, :, t, None, None].exp()
            memories[row] = memory + k.mT @ (rate[c, :, t, None, None] * (value[c, :, t, None] - k @ memory))
            torch.testing.assert_close(reads[c, :, t, None], q @ memories[row] / 8**0.5, atol=1e-4, rtol=0)
    torch.testing.assert_close(final, by_key_head(memories), atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("count", "size", "fps"), [(4, (160, 96), 2), (5, (333, 250), None), (2, (20, 50), 0.3), (2, (1280, 720), 1)]
)
def test_a_list_of_frames_gives_upstreams_probabilities(tiny, upstream, count, size, fps):
    video = {"type": "video", "frames": [noise(*size, seed) for seed in range(count)], "fps": fps}
    body = request(MIXED[:3], noise(64, 64), state={"before": "<image:1>", "then": "<video:2>"})
    body["media"].append(video)
    ours, theirs = tiny.decide(body).to_dict(), upstream.run(body)
    assert ours["usage"] == theirs["usage"]
    assert distance(probabilities(ours), probabilities(theirs)) < TOLERANCE


@pytest.mark.parametrize("debias", [2, 9])
def test_debias_is_upstreams_and_reports_how_far_the_answer_moved(tiny, upstream, debias):
    body = request(MIXED, noise(64, 64))
    ours, theirs = tiny.decide(body, debias=debias).to_dict(), upstream.run(body, debias=debias)
    assert ours["usage"] == theirs["usage"]
    assert distance(probabilities(ours), probabilities(theirs)) < TOLERANCE
    assert ours["jevlens"]["tokens_computed"] == ours["usage"]["input_tokens"]
    as_asked = tiny.decide(body).to_dict()["answers"]["q0"]["noul"]
    shifts = ours["jevlens"]["order_shift"]
    assert shifts["q0"] == pytest.approx(2 * abs(ours["answers"]["q0"]["noul"] - as_asked), abs=1e-5)
    assert "q3" not in shifts  # it has one option
