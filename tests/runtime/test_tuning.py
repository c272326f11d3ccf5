"""What libgomp is told by each way of loading a model, and the threads that it is given in a crowd."""

import itertools
import os
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from engine.runtime import crowding
from tests.support.places import ROOT
from tests.support.servers import until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="libgomp is Linux's")

LOAD = "import os, sys, engine; engine.Engine.load(sys.argv[1]); assert 'GOMP_SPINCOUNT' not in os.environ"


def wait_policy(*arguments, **variables):
    environment = os.environ | {"OMP_DISPLAY_ENV": "verbose"} | variables
    done = subprocess.run([sys.executable, *arguments], cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return re.search(r"OMP_WAIT_POLICY = '(\w+)'.*?GOMP_SPINCOUNT = '(\d+)'", done.stderr, re.S).groups()


@pytest.mark.slow
def test_python_and_the_command_start_torch_with_our_variables_and_leave_nothing_for_other_programs(light_folder):
    assert wait_policy("-c", LOAD, light_folder) == ("ACTIVE", "300000")
    assert wait_policy("app.py", "ask", "-q", "Fine", "--model", light_folder) == ("ACTIVE", "300000")


@pytest.mark.slow
def test_what_the_user_has_set_holds(light_folder):
    assert wait_policy("-c", LOAD, light_folder, OMP_WAIT_POLICY="passive") == ("PASSIVE", "0")


@pytest.fixture
def others_take(monkeypatch):
    """Sets how many cores other programs seem to take, of four."""
    cores, threads = [0], torch.get_num_threads()
    looks = itertools.count()

    def times():
        spent.append(spent[-1] + cores[0])
        return next(looks), spent[-1]

    spent = [0]
    monkeypatch.setattr(crowding, "_cpu_times", times)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(4))
    torch.set_num_threads(2)
    yield lambda count: cores.__setitem__(0, count)
    torch.set_num_threads(threads)


def test_there_are_more_threads_than_cpus_for_as_long_as_there_is_a_crowd(others_take, monkeypatch):
    teams, sleep = [], crowding._sleep_with_a_team
    monkeypatch.setattr(
        crowding, "_sleep_with_a_team", lambda *given: teams.append(threading.current_thread()) or sleep(*given)
    )
    watch = crowding.Crowding(on_cpu=True)
    others_take(2)  # which torch does not need
    with watch.watched():
        until(lambda: watch._times[0] > 1)
        assert not teams
        others_take(2.6)
        until(lambda: len(teams) == 3)  # each brings one thread more, and torch has two
    with watch.watched():
        assert all(team.is_alive() for team in teams)
    others_take(0)
    with watch.watched():
        until(lambda: not any(team.is_alive() for team in teams))
    assert len(teams) == 3


@pytest.mark.parametrize(("cores", "threads"), [(2, 2), (2.4, 2), (2.8, 1), (3.05, 1), (3.4, 2)])
def test_a_whole_core_is_left_to_a_program_that_wants_one(others_take, monkeypatch, cores, threads):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    watch = crowding.Crowding(on_cpu=True)
    others_take(cores)
    with watch.watched():
        assert torch.get_num_threads() == threads
        with ThreadPoolExecutor(1) as new_thread:
            assert new_thread.submit(torch.get_num_threads).result() == 2
    assert torch.get_num_threads() == 2


def test_a_busy_program_is_counted():
    _, before = crowding._cpu_times()
    subprocess.run([sys.executable, "-c", "import time\nwhile time.process_time() < 0.5: pass"], check=True)
    assert crowding._cpu_times()[1] - before > 0.3


def test_no_threads_are_added_once_the_user_has_chosen_how_they_wait(others_take, monkeypatch):
    monkeypatch.setenv("OMP_WAIT_POLICY", "active")
    others_take(4)
    before = set(threading.enumerate())
    with crowding.Crowding(on_cpu=True).watched():
        assert set(threading.enumerate()) <= before
