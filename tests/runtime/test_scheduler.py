"""The order of steps, with no clock: the model stands still until every request is in line."""

import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from engine import InputError
from engine.media.sources import media_items
from engine.model import Caller
from engine.protocol.compose import compose, read_questions
from engine.protocol.errors import Cancelled
from engine.runtime.scheduler import Priority, Scheduler, StepState, Task
from tests.support.engines import distance, fresh, noise, probabilities, statements
from tests.support.servers import model_held, until


@pytest.fixture
def pool():
    with ThreadPoolExecutor(8) as threads:
        yield threads


def order_of(tasks, served=False):
    """Each task is its name, whose first letter is its visitor, its steps, and perhaps its priority and tokens."""
    scheduler, order, stopping = Scheduler(), [], threading.Event()

    def run(name, steps, priority=Priority.WAITING, tokens=1000):
        def step(work, others):
            order.append(name)
            return {work: StepState.DONE if order.count(name) == steps else StepState.MORE}

        scheduler.run([Task(step, name, Caller(name[0]), priority, tokens)])

    scheduler.pause()
    with ThreadPoolExecutor(len(tasks) + 1) as threads:
        if served:
            threads.submit(scheduler.serve, stopping)
        calls = []
        for task in tasks:
            calls.append(threads.submit(run, *task))
            until(lambda: len(scheduler) == len(calls))
        scheduler.resume()
        [call.result() for call in calls]
        stopping.set()
    return " ".join(order)


@pytest.mark.parametrize("served", [False, True])
@pytest.mark.parametrize(
    ("tasks", "expected"),
    [
        ([("a1", 4), ("a2", 1)], "a1 a2 a1 a1 a1"),
        ([("a1", 2), ("a2", 2), ("b", 3)], "a1 b a2 b a1 b a2"),
        ([("ahead", 1, Priority.AHEAD), ("job", 2, Priority.JOB), ("w", 2)], "w w job job ahead"),
        ([(f"a{i}", 2) for i in range(5)], "a0 a1 a2 a3 a0 a4 a1 a2 a3 a4"),
        (
            [*((f"a{i}", 2) for i in range(5)), ("a-short", 1, Priority.WAITING, 100)],
            "a0 a1 a2 a3 a-short a0 a4 a1 a2 a3 a4",
        ),
    ],
    ids=["one visitor", "visitors", "priorities", "only four alike hold memory", "a short one passes those"],
)
def test_whose_turn_it_is(tasks, expected, served):
    assert order_of(tasks, served) == expected


@settings(max_examples=25)
@given(
    st.lists(st.tuples(st.sampled_from("abc"), st.integers(1, 4), st.sampled_from(Priority)), min_size=1, max_size=7)
)
def test_every_task_gets_all_its_steps_and_none_before_a_more_urgent_one(drawn):
    tasks = {f"{visitor}{i}": (steps, priority) for i, (visitor, steps, priority) in enumerate(drawn)}
    order = order_of([(name, *rest) for name, rest in tasks.items()]).split()
    assert {name: order.count(name) for name in tasks} == {name: steps for name, (steps, _) in tasks.items()}
    assert [tasks[name][1] for name in order] == sorted(tasks[name][1] for name in order)


def asking(task, questions=("Fine",), picture=None):
    return compose(media_items(picture and noise(96, 96, picture)), task, read_questions(questions))


LONG = asking("long", statements(100), picture=1)


def test_beside_a_long_request_nothing_waits_for_more_than_a_step_and_no_answer_changes(tiny, pool):
    short = asking("short", picture=2)
    expected = [probabilities(fresh(tiny).local.decide(request)) for request in (LONG, short)]
    tiny.ask(questions=["Known"])
    with model_held(tiny) as (allowed, steps):
        calls = [pool.submit(tiny.local.decide, LONG)]
        until(lambda: steps)
        assert tiny.ask(questions=["Known"]).jevlens.reused.answers == 1
        with pytest.raises(InputError, match="tokens"):
            tiny.ask(None, " a" * 40_000, ["Too long"])
        calls.append(pool.submit(tiny.local.decide, short))
        until(lambda: len(tiny.local.scheduler) == 2)
        allowed.release(100)
        for call, alone in zip(calls, expected, strict=True):
            assert distance(probabilities(call.result()), alone) < 1e-5
    order = [f"{'long' if 'long' in step.state else 'short'} {step.kind}" for step in steps]
    assert order[:5] == ["long encode", "short encode", "short extend", "short score", "long score"]
    assert [step.requests for step in steps[:5]] == [
        1,
        1,
        2,
        1,
        1,
    ]  # its prefix is short too, and its questions are not


@pytest.mark.parametrize("taken", [1, 2, 4, 5])
def test_leaving_ends_the_work_at_the_next_step_and_a_retry_goes_on_from_there(tiny, pool, taken):
    request, left = asking("long " * 2000, statements(60), picture=1), threading.Event()
    with model_held(other := fresh(tiny)) as (allowed, whole):
        allowed.release(100)
        expected = other.local.decide(request)
    assert [step.kind for step in whole[:6]] == ["encode", "extend", "extend", "extend", "score", "score"]
    with model_held(tiny) as (allowed, steps):
        call = pool.submit(tiny.local.answer, tiny.local.plan(request), Caller(has_left=left.is_set))
        for _ in range(taken - 1):
            allowed.release()
        until(lambda: len(steps) == taken)
        left.set()
        allowed.release(100)
        assert (type(call.exception()), len(steps)) == (Cancelled, taken)
        assert probabilities(tiny.local.decide(request)) == probabilities(expected)
    assert [step.kind for step in steps] == [step.kind for step in whole]


def test_equal_requests_share_the_work_but_never_a_batch(tiny, pool):
    tiny.local.scheduler.pause()
    calls = [pool.submit(tiny.local.decide, LONG) for _ in range(3)]
    until(lambda: len(tiny.local.scheduler) == 3)
    tiny.local.scheduler.resume()
    results = [call.result() for call in calls]
    assert sum(result.jevlens.tokens_computed for result in results) == results[0].usage.input_tokens
    assert [probabilities(result) for result in results] == [probabilities(fresh(tiny).local.decide(LONG))] * 3


def test_a_real_models_tiles_are_steps_of_their_own(smolvlm, pool):
    left, request = threading.Event(), compose(media_items(noise(600, 200)), "", read_questions("A"))
    with model_held(smolvlm) as (allowed, steps):
        call = pool.submit(smolvlm.local.answer, smolvlm.local.plan(request), Caller(has_left=left.is_set))
        until(lambda: steps)
        left.set()
        allowed.release()
        assert type(call.exception()) is Cancelled
    features = smolvlm.local.runner.features.get(steps[0].prompt.media[0].digest)
    assert ([len(piece.embeddings) for piece in features.pieces], features.complete) == ([64], False)


def test_after_working_ahead_only_the_questions_are_left(tiny):
    for picture, with_prefix in ((1, False), (2, True)):
        tiny.local.work_ahead(request := asking("Look", picture=picture), with_prefix)
        result = tiny.local.decide(request)
        assert (result.jevlens.media_encoded, result.jevlens.reused.prefix) == (0, with_prefix)
        assert probabilities(result) == probabilities(fresh(tiny).local.decide(request))


def test_work_ahead_and_a_job_give_way_after_the_step_that_they_are_in(tiny, pool):
    with model_held(tiny) as (allowed, steps):
        calls = [pool.submit(tiny.local.work_ahead, asking("ahead", picture=1), True)]
        until(lambda: steps)
        calls.append(pool.submit(tiny.local.decide, asking("job").with_options(background=True)))
        until(lambda: len(tiny.local.scheduler) == 2)
        calls.append(pool.submit(tiny.local.decide, asking("asked")))
        until(lambda: len(tiny.local.scheduler) == 3)
        allowed.release(100)
        [call.result() for call in calls]
    assert [step.state.split('"')[3] for step in steps] == ["ahead", "asked", "asked", "job", "job", "ahead"]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_child_that_is_forked_while_another_thread_asks_gets_its_answers(tiny, pool):
    context, threads = multiprocessing.get_context("fork"), torch.get_num_threads()
    results, small = context.SimpleQueue(), asking("child", picture=3)
    torch.set_num_threads(2)
    try:
        expected = probabilities(fresh(tiny).local.decide(small))  # this thread now has a pool of OpenMP's
        with model_held(tiny) as (allowed, steps):
            allowed.release(1000)
            call = pool.submit(tiny.ask, None, "", statements(400))
            until(lambda: len(steps) > 1)
        child = context.Process(target=lambda: results.put(probabilities(tiny.local.decide(small))), daemon=True)
        child.start()
        assert not call.done()
        child.join(60)
        child.kill()
    finally:
        torch.set_num_threads(threads)
    assert child.exitcode == 0
    assert distance(results.get(), expected) < 1e-5
    assert len(call.result().answers) == 400
