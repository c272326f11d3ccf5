"""Working ahead saves the request its picture and prefix, and gives way to any other request."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from engine.media.sources import media_items
from engine.protocol.compose import compose, read_questions
from tests.support.engines import fresh, noise, probabilities


def asking(seed, task="Look"):
    return compose(media_items(noise(96, 96, seed)), task, read_questions(["Fine"]))


def test_after_working_ahead_only_the_questions_are_left(tiny):
    tiny.prepare(asking(1), with_prefix=False)
    result = tiny.decide(asking(1))
    assert (result.media_encoded, result.reused.prefix) == (0, False)
    tiny.prepare(asking(2), with_prefix=True)
    result = tiny.decide(asking(2))
    assert (result.media_encoded, result.reused.prefix) == (0, True)
    assert probabilities(result) == probabilities(fresh(tiny).decide(asking(2)))


@pytest.mark.parametrize(
    ("real", "finished"),
    [(asking(2), []), (asking(1, "Another task"), ["encode"]), (asking(1), ["encode", "run_prefix"])],
    ids=["another picture", "another task", "the same"],
)
def test_only_steps_that_a_waiting_request_needs_are_finished(tiny, monkeypatch, real, finished):
    expected = probabilities(fresh(tiny).decide(real))
    backend, started, done = tiny._computer.backend, threading.Event(), []

    def watch(name):
        step = getattr(backend, name)

        def watched(*arguments):
            if threading.current_thread() is threading.main_thread():
                return step(*arguments)
            started.set()
            while not tiny._computer._turns._needs:
                time.sleep(0.01)
            value = step(*arguments)
            done.append(name)
            return value

        monkeypatch.setattr(backend, name, watched)

    def work_ahead():
        tiny.prepare(asking(1), True)
        return torch.is_grad_enabled()

    watch("encode")
    watch("run_prefix")
    with ThreadPoolExecutor(1) as pool:
        ahead = pool.submit(work_ahead)
        assert started.wait(60)
        assert probabilities(tiny.decide(real)) == expected
    assert ahead.result()
    assert done == finished
