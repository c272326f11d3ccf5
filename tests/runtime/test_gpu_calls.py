"""What goes into one call of a GPU that is hired by the call, on a clock of the test's own."""

import math
from contextvars import ContextVar, copy_context
from functools import partial
from types import SimpleNamespace
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine import ModelError
from engine.protocol import InputError, parse_request
from engine.protocol.errors import GpuRefused
from engine.runtime import gpu_calls
from engine.runtime.gpu_calls import LONGEST_SECONDS, GpuCalls, GpuRequest, run_requests
from engine.runtime.work import Work
from engine.runtime.zero_gpu import ZeroGpuModel
from tests.support.engines import fresh

TOKEN = ContextVar("token", default=None)
COLD_SECONDS, WEIGHT_BYTES = 20, 9 * 10**9


def request(name, tokens=3000):
    prompt = SimpleNamespace(name=name, tokens=range(tokens))
    return GpuRequest.of([Work(prompt, ())] if tokens else [], 0)


class Platform:
    """Every worker is cold, and a call that overruns fails the test."""

    def __init__(self, tokens_a_second, quota=10**6):
        self.rate, self.quota, self.now, self.calls = tokens_a_second, quota, 0, []
        self.passes = []

    def compute(self, requests):
        self.passes.append(len(requests))
        self.now += sum(work.tokens for (work,) in requests) / self.rate
        return [ModelError("bad") if work.prompt.name == "bad" else [work.prompt.name] for (work,) in requests]

    def call(self, requests, seconds):
        if seconds > self.quota:
            raise GpuRefused("spent", 600, self.quota)
        self.calls.append((seconds, TOKEN.get()))
        began, self.now = self.now, self.now + COLD_SECONDS
        with mock.patch.object(gpu_calls, "time", SimpleNamespace(monotonic=lambda: self.now)):
            done = list(run_requests(self.compute, lambda: 4096, requests, began + seconds))
        assert self.now - began <= seconds
        self.quota -= self.now - began
        yield from done

    def run(self, requests, context=copy_context):
        return (done.outcomes for done in GpuCalls(self.call, WEIGHT_BYTES).run(iter(requests), context))


@given(st.lists(st.sampled_from([0, 100, 3000, 20_000]), max_size=80), st.integers(2500, 100_000))
def test_every_request_is_answered_once_in_order_and_no_call_overruns(sizes, rate):
    platform = Platform(rate)
    answered = list(platform.run(request(number, tokens) for number, tokens in enumerate(sizes)))
    assert answered == [[number] if tokens else [] for number, tokens in enumerate(sizes)]
    assert all(seconds <= LONGEST_SECONDS for seconds, _ in platform.calls)
    assert bool(platform.calls) == any(sizes)


def test_a_quick_gpu_gets_more_in_each_call_once_it_has_been_measured():
    platform = Platform(30_000)
    assert len(list(platform.run(map(request, range(250))))) == 250
    assert len(platform.calls) == 2


def test_after_the_first_the_requests_of_a_call_share_passes():
    platform = Platform(30_000)
    assert list(platform.run(request(number, 400) for number in range(25))) == [[number] for number in range(25)]
    assert (len(platform.calls), platform.passes) == (1, [1, 10, 10, 4])


def test_a_slow_gpu_hands_back_what_it_has_done_before_its_time_is_up():
    platform = Platform(1000)
    assert list(platform.run(map(request, range(30)))) == [[number] for number in range(30)]
    assert 2 <= len(platform.calls) <= 4


def test_the_last_of_a_quota_is_used_and_its_answers_come_before_the_refusal():
    answers = Platform(30_000, quota=30).run(map(request, range(100)))
    assert [next(answers) for _ in range(5)] == [[number] for number in range(5)]
    with pytest.raises(GpuRefused):
        next(answers)


def test_one_requests_failure_costs_neither_the_others_nor_another_call():
    platform = Platform(30_000)
    first, failure, last = platform.run(map(request, ["a", "bad", "c"]))
    assert (first, str(failure), last, len(platform.calls)) == (["a"], "bad", ["c"], 1)


def test_each_call_is_made_with_the_newest_token():
    tokens = iter(["first", "second"])

    def newest():
        context = copy_context()
        context.run(TOKEN.set, next(tokens))
        return context

    platform = Platform(30_000)
    list(platform.run(map(request, range(60)), newest))
    assert [token for _, token in platform.calls] == ["first", "second"]


def test_a_file_that_cannot_be_read_keeps_its_place_among_those_asked_together(loaded_tiny):
    def in_this_process(worker):
        return lambda requests, seconds: worker(requests, math.inf)

    def build(number):
        if number % 3 != 1:
            raise InputError(f"unreadable {number}")
        return parse_request({"state": f"State {number}", "questions": {f"q{number}": "It holds"}})

    model = ZeroGpuModel(fresh(loaded_tiny).local, in_this_process)
    outcomes = model.answer_each((number, partial(build, number)) for number in range(9))
    assert [(number, str(one) if isinstance(one, InputError) else list(one.answers)) for number, one in outcomes] == [
        (number, [f"q{number}"] if number % 3 == 1 else f"unreadable {number}") for number in range(9)
    ]
