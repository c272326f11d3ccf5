"""Many requests in one pass: fewer calls of the model, the same answers, and no harm to each other."""

import base64
import gc
import io
import random
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import torch

from engine import Engine, InputError, ModelError, connect
from engine.diagnostics.verify import TOLERANCES, Check
from engine.media.sources import media_item, media_items
from engine.model import Caller
from engine.protocol import Result, parse_request
from engine.protocol.compose import compose, read_questions
from engine.protocol.errors import Cancelled
from engine.runtime import passes
from tests.support.engines import distance, fresh, noise, probabilities, statements
from tests.support.servers import model_held, served, until

QUESTIONS = ["A dog is visible", "Where? [indoors | outdoors]", "How sharp is it? [blurred < fair < sharp]"]


def with_budget(engine, batch_tokens):
    engine = fresh(engine)
    engine.local.runner.batch_tokens = batch_tokens
    return engine


def unequal_pictures(count, seed=0):
    chance = random.Random(seed)
    return [noise(chance.randint(100, 700), chance.randint(100, 600), seed * 100 + number) for number in range(count)]


def about(picture, task="Sort them"):
    return compose(media_items(picture), task, read_questions(QUESTIONS)).with_options(once=True)


def answer_each(model, requests, *caller):
    return [outcome for _, outcome in model.answer_each(((None, one.with_options) for one in requests), *caller)]


@pytest.fixture
def pass_sizes(monkeypatch):
    """The requests and the tokens of each pass."""
    sizes, run_steps = [], passes.run_steps

    def counted(runner, steps):
        sizes.append((len(steps), sum(step.tokens for step in steps.values())))
        return run_steps(runner, steps)

    monkeypatch.setattr(passes, "run_steps", counted)
    return sizes


def module_calls(work):
    calls = []
    with torch.nn.modules.module.register_module_forward_hook(lambda *_: calls.append(None)):
        work()
    return len(calls)


def test_a_table_of_unequal_pictures_calls_the_modules_a_quarter_as_often(tiny_folder, tmp_path):
    lens, pictures = Engine.load(tiny_folder, "cpu", "float32", batch_tokens=4096), unequal_pictures(16)
    lens.ask(questions=["Measure the fit first"])
    packed = module_calls(lambda: lens.table(pictures, QUESTIONS, store=tmp_path / "store"))
    lens.local.clear_caches()
    one_by_one = module_calls(lambda: [lens.ask(picture, QUESTIONS) for picture in pictures])
    print(packed, one_by_one)
    assert 0 < packed <= one_by_one / 4


def mixed_requests(chance):
    """Pictures, videos and text, some with a picture or a whole prefix in common."""
    pictures = [noise(chance.randint(20, 400), chance.randint(20, 400), seed) for seed in range(5)]

    def one():
        questions = statements(chance.randint(1, 5), chance.randrange(4))
        questions += chance.choice([[], QUESTIONS[1:], ["It is " + "very " * chance.randint(30, 200) + "long"]])
        task = chance.choice(["", "Look", "Look " * chance.randint(2, 150)])
        items = [media_item(picture, "picture") for picture in chance.sample(pictures, chance.choice([0, 1, 1, 1, 3]))]
        if chance.random() < 0.25:
            frames = [noise(96, 64, chance.randrange(3)) for _ in range(chance.randint(1, 5))]
            media = [{"type": "video", "frames": list(map(data_uri, frames)), "fps": 2}]
            named = {f"q{number}": text for number, text in enumerate(statements(chance.randint(1, 3)))}
            return parse_request({"state": f"{task} <video:1>", "media": media, "questions": named})
        return compose(items, task, read_questions(questions))

    return [one().with_options(once=chance.random() < 0.5, debias=chance.choice([1, 1, 2])) for _ in range(10)]


def data_uri(frame):
    png = io.BytesIO()
    frame.save(png, "PNG")
    return f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"


def packed_and_alone(engine, seed, budget):
    chance = random.Random(seed)
    requests, packing = mixed_requests(chance), with_budget(engine, budget)
    for request in chance.sample(requests, 3):
        packing.local.work_ahead(request, with_prefix=chance.random() < 0.7)
    packed = packing.local.answer_all(list(map(packing.local.plan, requests)))
    return packed, [with_budget(engine, 4096).local.decide(request) for request in requests]


@pytest.mark.parametrize(("seed", "budget"), list(enumerate([30, 200, 300, 700, 1500, 4096, 20_000])))
def test_packing_changes_no_answer(loaded_tiny, pass_sizes, seed, budget):
    packed, alone = packed_and_alone(loaded_tiny, seed, budget)
    assert max(map(distance, map(probabilities, packed), map(probabilities, alone))) < 1e-5
    assert all(tokens <= budget for requests, tokens in pass_sizes if requests > 1)
    assert (max(pass_sizes)[0] > 1) == (budget >= 256)


@pytest.mark.slow
def test_packed_float16_stays_within_the_bounds_of_verify(loaded_tiny, tiny_folder):
    requests, narrow = mixed_requests(random.Random(7)), Engine.load(tiny_folder, "cpu", "float16", batch_tokens=4096)
    packed = narrow.local.answer_all(list(map(narrow.local.plan, requests)))
    alone = map(fresh(loaded_tiny).local.decide, requests)
    ours, theirs = ([answer for one in side for answer in one.answers.values()] for side in (packed, alone))
    assert Check.of("Packed", ours, theirs, TOLERANCES["float16"]).passed


@pytest.mark.slow
def test_another_family_gives_the_same_answers_at_any_budget(smolvlm):
    requests = [about(noise(64 + 40 * seed, 64, seed)) for seed in range(3)]
    large, small = (answer_each(with_budget(smolvlm, budget).local, requests) for budget in (4096, 100))
    assert max(map(distance, map(probabilities, large), map(probabilities, small))) < 1e-4


def test_a_pack_leaves_nothing_of_the_others_in_the_caches(tiny):
    tiny.local.runner.batch_tokens = 4096
    plans = [tiny.local.plan(about(picture).with_options(once=False)) for picture in unequal_pictures(3)]
    tiny.local.answer_all(plans)
    for (prompt,) in (plan.prompts for plan in plans):
        tensors = [tensor for state in tiny.local.runner.prefixes.get(prompt.key).layers for tensor in state]
        tensors.append(tiny.local.runner.features.get(prompt.media[0].digest).pieces[0].embeddings)
        assert all(tensor.untyped_storage().nbytes() == tensor.nbytes for tensor in tensors)


def test_a_jobs_pictures_are_freed_without_a_collection(tiny, monkeypatch):
    plans, plan = [], tiny.local.plan

    def noted(request):
        made = plan(request)
        plans.append(weakref.ref(made.prompts[0]))
        return made

    monkeypatch.setattr(tiny.local, "plan", noted)
    gc.disable()
    try:
        answer_each(tiny.local, map(about, unequal_pictures(5)))
        assert [one() for one in plans] == [None] * 5
    finally:
        gc.enable()


def test_visitors_who_wait_together_share_each_pass_and_one_alone_goes_at_once(tiny, pass_sizes):
    tiny.local.runner.batch_tokens = 4096
    tiny.ask(noise(64, 64), QUESTIONS)
    assert [requests for requests, _ in pass_sizes] == [1, 1, 1]
    plans = [tiny.local.plan(about(noise(64, 64, seed)).with_options(once=False)) for seed in range(1, 9)]
    tiny.local.scheduler.pause()
    with ThreadPoolExecutor(8) as pool:
        calls = [pool.submit(tiny.local.answer, plan, Caller(str(number))) for number, plan in enumerate(plans)]
        until(lambda: len(tiny.local.scheduler) == 8)
        tiny.local.scheduler.resume()
    assert [requests for requests, _ in pass_sizes[3:]] == [8, 8, 8]
    assert all(call.result().jevlens.tokens_computed == call.result().usage.input_tokens for call in calls)


def test_a_job_never_rides_in_a_visitors_pass(tiny, pass_sizes):
    tiny.local.scheduler.pause()
    requests = [about(noise(64, 64, seed)).with_options(once=False, background=seed == 1) for seed in (1, 2)]
    with ThreadPoolExecutor(2) as pool:
        calls = [pool.submit(tiny.local.decide, request) for request in requests]
        until(lambda: len(tiny.local.scheduler) == 2)
        tiny.local.scheduler.resume()
    assert [requests for requests, _ in pass_sizes] == [1] * 6
    assert [len(call.result().answers) for call in calls] == [3, 3]


def test_a_jobs_request_does_not_wait_for_a_next_one_that_is_slow_to_come(tiny, monkeypatch):
    monkeypatch.setattr("engine.read_ahead.PULL_SECONDS", 0.02)
    is_answered = threading.Event()

    def requests():
        yield 1, about(noise(64, 64, 1)).with_options
        assert is_answered.wait(30)
        yield 2, about(noise(64, 64, 2)).with_options

    with closing(with_budget(tiny, 4096).local.answer_each(requests())) as outcomes:
        assert next(outcomes)[0] == 1
        is_answered.set()
        assert [tag for tag, _ in outcomes] == [2]


@pytest.mark.parametrize("operation", ["encode", "extend", "score"])
def test_out_of_memory_halves_the_pass_and_goes_on(tiny, monkeypatch, operation):
    requests = list(map(about, unequal_pictures(8)))
    expected, backend = answer_each(fresh(tiny).local, requests), tiny.local.runner.backend
    run, tiny.local.runner.batch_tokens = getattr(backend, operation), 4096

    def cramped(inputs):
        if len(inputs) > 2:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return run(inputs)

    monkeypatch.setattr(backend, operation, cramped)
    results = tiny.local.answer_all(list(map(tiny.local.plan, requests)))
    assert max(map(distance, map(probabilities, results), map(probabilities, expected))) < 1e-5
    assert 256 <= tiny.local.runner.batch_tokens <= 1024


@pytest.mark.parametrize("fault", ["unreadable", "an error in the pass", "not a number"])
def test_a_bad_picture_fails_alone(tiny, monkeypatch, fault):
    pictures, backend = [noise(64, 96 + 32 * (seed == 2), seed) for seed in range(5)], tiny.local.runner.backend
    expected = answer_each(fresh(tiny).local, map(about, pictures))
    patches = backend.sizer.patches

    def spoilt(media):
        values, grid = patches(media)
        if media.shape.size != (64, 128):
            return values, grid
        if fault == "an error in the pass":
            raise InputError("spoilt")
        return values * torch.nan, grid

    monkeypatch.setattr(backend.sizer, "patches", spoilt)
    pictures[2] = b"\xff\xd8\xff damaged" if fault == "unreadable" else pictures[2]
    outcomes = answer_each(with_budget(tiny, 4096).local, map(about, pictures))
    assert isinstance(outcomes.pop(2), ModelError if fault == "not a number" else InputError)
    del expected[2]
    assert max(map(distance, map(probabilities, outcomes), map(probabilities, expected))) < 1e-5


def test_a_caller_who_leaves_ends_a_job_after_the_pass_under_way(tiny):
    left, tiny.local.runner.batch_tokens = threading.Event(), 4096
    requests = [about(noise(64, 64, seed)) for seed in range(60)]
    with model_held(tiny) as (allowed, steps), ThreadPoolExecutor(1) as pool:
        call = pool.submit(answer_each, tiny.local, requests, Caller(has_left=left.is_set))
        until(lambda: steps)
        left.set()
        allowed.release(100)
        assert (type(call.exception()), len(steps)) == (Cancelled, 1)


def test_a_search_that_stops_at_its_limit_has_asked_at_most_one_pass_more(tiny, pass_sizes):
    tiny.local.runner.batch_tokens = 1024
    pictures = [noise(64, 64, seed) for seed in range(50)]
    is_yes = tiny.ask(pictures[0], ["It is bright"]).answers["q1"].noul > 0.5
    pass_sizes.clear()
    search = tiny.find(pictures, ["It is bright"] * is_yes, no=["It is bright"] * (not is_yes), limit=1)
    assert (len(list(search)), search.asked) == (1, 1)
    assert len(pass_sizes) <= 4  # the tower, the words before the picture, the prefixes and the questions


def test_a_client_keeps_enough_in_flight_for_a_server_to_pack(tiny):
    tiny.local.runner.batch_tokens = 4096
    requests = [about(noise(64, 64, seed)) for seed in range(20)]
    expected = answer_each(fresh(tiny).local, requests)
    with served(tiny) as (server, _), model_held(tiny) as (allowed, steps), ThreadPoolExecutor(1) as pool:
        call = pool.submit(answer_each, connect(server.url)._model, requests)
        allowed.release(4)  # the first goes alone
        until(lambda: len(tiny.local.scheduler) == 12)
        allowed.release(1000)
        results = call.result()
    assert max(step.requests for step in steps) >= 6
    assert all(isinstance(result, Result) for result in results)
    assert max(map(distance, map(probabilities, results), map(probabilities, expected))) < 1e-5


@pytest.mark.parametrize("value", [0, -1, 2.5, "many", True])
def test_a_budget_that_is_no_count_is_refused(tiny_folder, value):
    with pytest.raises(InputError, match="batch_tokens must be a whole number above 0"):
        Engine.load(tiny_folder, batch_tokens=value)
