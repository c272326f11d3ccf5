"""A program that forks after, or in the middle of, some video work. It fails if a child does not end."""

import gc
import os
import sys
import threading
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from engine.media.movie import Movie
from engine.media.scrub import scrubbed
from engine.media.sources import media_item

PATIENCE_SECONDS = 15
SECONDS = [0, 1, 2, 3, 4, 5]


def fork(in_child=gc.collect):
    child = os.fork()
    if child == 0:
        in_child()
        sys.exit()  # which frees all that the child has, unlike os._exit
    try:
        assert psutil.Process(child).wait(PATIENCE_SECONDS) == 0
    except psutil.TimeoutExpired:
        psutil.Process(child).kill()
        sys.exit("The child hangs.")


def frames(path):
    return Movie.scan(path, "it").frames_at(SECONDS, 200 * 200)


def share(path):
    with TemporaryDirectory() as folder:
        scrubbed(media_item(path), Path(folder, "copy"))


def after_work_in_a_thread_that_lives_on(path):
    done = threading.Event()
    threading.Thread(target=lambda: (list(frames(path)), done.set(), time.sleep(600)), daemon=True).start()
    done.wait()
    fork()


def before_the_child_reads_a_video_too(path):
    expected = list(frames(path))
    fork(lambda: os._exit(list(frames(path)) != expected))


def with_a_suspended_reader(path):
    next(reader := frames(path))
    fork(reader.close)
    assert len(list(reader)) == len(SECONDS) - 1


def with_a_reader_in_garbage(path):
    next(reader := frames(path))
    circle = [reader]
    circle.append(circle)
    del reader, circle
    fork()


def after_a_failure_that_is_kept(path):
    next(reader := frames(path))
    try:
        reader.throw(ValueError())
    except ValueError:
        fork()


def after_encoding(path):
    share(path)
    fork()


def during_work_in_another_thread(path):
    stop = threading.Event()

    def work():
        while not stop.is_set():
            share(path)

    (worker := threading.Thread(target=work)).start()
    try:
        for _ in range(15):
            time.sleep(0.03)
            fork(lambda: os._exit(gc.collect() < 0))
    finally:
        stop.set()
        worker.join()


def never_and_leave_no_thread(path):
    before = psutil.Process().num_threads()
    share(path)
    next(frames(path))
    gc.collect()
    gc.collect()
    assert psutil.Process().num_threads() == before


if __name__ == "__main__":
    gc.disable()  # so that garbage is still there at the fork
    globals()[sys.argv[1]](Path(sys.argv[2]))
