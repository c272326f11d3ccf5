"""Work is done once, and no cache, batch or neighbour changes an answer."""

import math
import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from engine import Engine
from engine.backends.head import Head
from engine.media.sources import media_items
from engine.prompt.plan import Branch
from engine.protocol.compose import compose, read_questions
from engine.protocol.result import Reused
from engine.runtime.cache import Cache
from engine.runtime.computation import first_batch
from engine.runtime.gpu_calls import run_requests
from engine.runtime.zero_gpu import ZeroGpuModel
from tests.support.engines import distance, fresh, noise, probabilities, statements

PICTURES = [[], [noise(96, 96, 1)], [noise(96, 96, 2)], [noise(96, 96, 1), noise(96, 96, 2)]]
TASKS = ["", "Sort the photo"]
POOL = [*statements(4), "A", "Long " * 150, "Which? [a | b | c]", "Which? [c | b | a]", "How? [low < high]"]


@cache
def alone(engine, pictures, task, question):
    return probabilities(fresh(engine).ask(PICTURES[pictures], task, [question]))


REQUESTS = st.tuples(st.integers(0, 3), st.sampled_from(TASKS), st.lists(st.sampled_from(POOL), min_size=1, max_size=7))


@pytest.mark.slow
@settings(max_examples=40)
@given(st.lists(REQUESTS, min_size=1, max_size=4), st.sampled_from([60, 200, 2048]))
def test_an_answer_depends_on_nothing_but_its_own_prompt(loaded_tiny, requests, batch_tokens):
    engine = fresh(loaded_tiny)
    engine.local.runner.batch_tokens = batch_tokens
    for pictures, task, questions in requests:
        expected = [p for question in questions for p in alone(loaded_tiny, pictures, task, question)]
        assert distance(probabilities(engine.ask(PICTURES[pictures], task, questions)), expected) < 1e-5


def test_threads_can_share_an_engine(tiny, loaded_tiny):
    asked = [(i % 4, TASKS[i % 2], POOL[i % 9]) for i in range(24)]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda a: tiny.ask(PICTURES[a[0]], a[1], [a[2]]), asked))
    for request, result in zip(asked, results, strict=True):
        assert distance(probabilities(result), alone(loaded_tiny, *request)) < 1e-5


def test_pictures_of_one_size_get_their_own_answers(tiny):
    red, blue, again = (tiny.ask(Image.new("RGB", (96, 96), c), "", ["Red"]) for c in ("red", "blue", "red"))
    assert probabilities(red) == probabilities(again)
    assert distance(probabilities(red), probabilities(blue)) > 1e-3


def test_a_real_model_tells_red_from_blue_from_red(smolvlm):
    for colour in ("red", "blue", "red"):
        result = smolvlm.ask(Image.new("RGB", (96, 96), colour), "", ["What colour is it? [red | blue]"])
        assert result.to_dict()["answers"]["q1"]["choice"] == colour


@pytest.mark.parametrize("model", ["tiny", pytest.param("smolvlm", marks=pytest.mark.slow)])
def test_only_what_is_new_is_computed(model, request):
    engine, picture = request.getfixturevalue(model), noise(200, 100)
    first = engine.ask(picture, "Look", statements(13))
    assert (first.jevlens.tokens_computed, first.jevlens.media_encoded, first.jevlens.reused) == (
        first.usage.input_tokens,
        1,
        Reused(media=0, prefix=False, answers=0),
    )
    repeat = engine.ask(picture.copy(), "Look", statements(13))
    assert (repeat.jevlens.tokens_computed, repeat.jevlens.media_encoded, repeat.jevlens.reused) == (
        0,
        0,
        Reused(media=1, prefix=True, answers=13),
    )
    more = engine.ask(picture, "Look", statements(14))
    assert (more.jevlens.tokens_computed, more.jevlens.media_encoded) == (
        more.usage.input_tokens - first.usage.input_tokens,
        0,
    )
    new_task = engine.ask(picture, "Look again", statements(13))
    assert (new_task.jevlens.tokens_computed, new_task.jevlens.media_encoded) == (new_task.usage.input_tokens, 0)
    assert new_task.jevlens.reused == Reused(media=1, prefix=False, answers=0)


def test_questions_share_one_batch_until_the_budget_splits_them(tiny, monkeypatch):
    backend, sizes = tiny.local.runner.backend, []
    score = backend.score
    monkeypatch.setattr(backend, "score", lambda groups: sizes.append(len(groups[0].branches)) or score(groups))
    tiny.ask(questions=statements(13))
    assert sizes == [13]
    tiny.ask(questions=statements(130, start=13))
    assert sum(sizes[1:]) == 130
    assert 2 < len(sizes) < 12


@given(st.lists(st.integers(1, 300), max_size=40), st.integers(1, 600))
def test_batches_hold_every_question_once_and_keep_to_the_budget(lengths, budget):
    branches = [Branch((0,) * length, (i,)) for i, length in enumerate(lengths)]
    made, waiting = [], branches
    while waiting:
        made.append(first_batch(waiting, budget))
        waiting = [branch for branch in waiting if branch not in made[-1]]
    assert sorted((row for batch in made for row in batch), key=lambda row: row.labels) == branches
    assert all(len(b) == 1 or len(b) * max(len(row.tokens) for row in b) <= budget for b in made)


def test_the_least_recently_used_value_goes_first_and_bytes_are_counted_as_they_are():
    cache = Cache(10)

    def put(key, size):
        cache.put(key, memoryview(bytes(size)))
        return cache.nbytes

    assert [put(b"a", 4), put(b"b", 4), cache.get(b"a").nbytes, put(b"c", 4)] == [4, 8, 4, 8]
    assert [cache.get(key) is not None for key in (b"a", b"b", b"c")] == [True, False, True]
    assert (put(b"large", 50), cache.get(b"a"), cache.get(b"large").nbytes) == (50, None, 50)
    assert [put(b"large", 3), put(b"d", 50), put(b"e", 4), put(b"f", 4)] == [3, 50, 4, 8]


def test_work_and_its_outcome_survive_pickling_and_the_answers_are_kept_on_this_side(tiny, loaded_tiny):
    def across_a_process(requests, seconds):
        worker = fresh(loaded_tiny).local
        for done in run_requests(worker.compute, lambda: 1024, pickle.loads(pickle.dumps(requests)), math.inf):
            yield pickle.loads(pickle.dumps(done))

    tiny = Engine(ZeroGpuModel(tiny.local, lambda _: across_a_process))
    first, again = (tiny.ask(PICTURES[1], "", ["A"]) for _ in range(2))
    assert probabilities(first) == probabilities(again) == alone(loaded_tiny, 1, "", "A")
    assert again.jevlens.tokens_computed == 0


def test_a_jobs_pictures_share_the_words_before_them_and_no_answer_depends_on_which_came_first(tiny):
    def in_a_job(seed):
        request = compose(media_items([noise(96, 96, seed)]), "Sort the photos", read_questions(["It is red"]))
        return tiny.local.decide(request.with_options(once=True))

    first, second = in_a_job(1), in_a_job(2)
    assert first.jevlens.tokens_computed == first.usage.input_tokens > second.jevlens.tokens_computed + 40
    tiny.local.clear_caches()
    assert in_a_job(2).answers["q1"].logits == second.answers["q1"].logits
    tiny.local.clear_caches()
    alone = tiny.ask(noise(96, 96, 2), "Sort the photos", ["It is red"])
    assert alone.answers["q1"].distribution == pytest.approx(second.answers["q1"].distribution, abs=1e-5)


def test_a_later_start_warns_of_a_model_that_does_not_fit_without_probing_it_again(light_folder, monkeypatch, tmp_path):
    monkeypatch.setenv("JEVLENS_CACHE_DIR", str(tmp_path))
    probes, warnings, read = [], [], Head.read
    monkeypatch.setattr(Head, "read", lambda *given: probes.append(given[-1][0].with_totals) or read(*given))
    for _ in range(2):
        warnings.append(Engine.load(light_folder, "cpu", "float32").ask(None, "Sky", ["It is blue"]).warnings)
    assert probes == [True, False, False]
    assert warnings[0] == warnings[1] and "does not fit this prompt" in warnings[0][0]
