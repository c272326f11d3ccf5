"""Preparing a job's requests ahead of the model: in order, side by side, and within bounds."""

import threading
from contextlib import closing

import pytest

from engine import InputError, read_ahead
from engine.protocol import ModelUnavailable, parse_request
from engine.read_ahead import ReadAhead
from tests.support.servers import until


def numbered(count, built=None):
    def build(number):
        if built is not None:
            built.append(number)
        return parse_request({"state": str(number), "questions": {"q": "It holds"}})

    return ((number, lambda number=number: build(number)) for number in range(count))


def number_of(request):
    return int(request.states[0].content)


def reading(requests, prepare=number_of, nbytes=0, most=8):
    return closing(ReadAhead(requests, prepare, lambda _: nbytes, lambda: most, threads=3))


def test_requests_are_prepared_side_by_side_and_come_in_order():
    together = threading.Barrier(3, timeout=30)

    def prepare(request):
        together.wait()
        return number_of(request)

    with reading(numbered(9), prepare) as ahead:
        assert list(ahead) == [(number, number) for number in range(9)]


@pytest.mark.parametrize(("nbytes", "most", "bound"), [(0, 8, 8), (read_ahead.MOST_BYTES // 2, 100, 6)])
def test_it_reads_only_so_far_ahead_by_count_and_by_bytes(nbytes, most, bound):
    built = []
    with reading(numbered(100, built), nbytes=nbytes, most=most) as ahead:
        for taken, _ in enumerate(ahead, 1):
            until(lambda taken=taken: len(built) > min(taken, 99))
            assert len(built) <= taken + bound
    assert len(built) == 100


def test_closing_ends_the_reading_and_its_threads():
    built, before = [], set(threading.enumerate())
    with reading(numbered(100, built)) as ahead:
        next(ahead)
    assert len(built) <= 9
    assert not [thread for thread in set(threading.enumerate()) - before if thread.name.startswith("read-ahead")]


def test_a_group_holds_what_fits_and_a_request_that_is_too_large_goes_alone():
    sizes = [3, 3, 3, 20, 1, 9, 1]
    with reading(numbered(len(sizes))) as ahead:
        groups = list(iter(lambda: [tag for tag, _ in ahead.take(10, sizes.__getitem__, 1)], []))
    assert groups == [[0, 1, 2], [3], [4, 5], [6]]


@pytest.mark.parametrize("where", ["the requests", "preparing"])
def test_a_fault_that_ends_the_job_comes_after_all_that_was_before_it(where):
    def requests():
        yield from numbered(4 if where == "preparing" else 3)
        raise ModelUnavailable("gone")

    def prepare(request):
        if number_of(request) in (1, 3):
            raise (InputError if number_of(request) == 1 else ModelUnavailable)("gone")
        return number_of(request)

    with reading(requests(), prepare) as ahead:
        assert [type(outcome) for _, outcome in ahead.take(10, lambda _: 1, 1)] == [int, InputError, int]
        with pytest.raises(ModelUnavailable, match="gone"):
            ahead.take(10, lambda _: 1, 1)
