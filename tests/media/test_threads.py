"""A forked child has none of FFmpeg's threads, and never waits for them."""

import os
import subprocess
import sys

import pytest

from tests.support import forks
from tests.support.places import ROOT
from tests.support.recordings import PAIRS, recording

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here")]


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    path = tmp_path_factory.mktemp("video") / "clip.ts"  # whose copy has to be encoded
    path.write_bytes(recording(PAIRS, "mpegts"))
    return path


def run(case, video):
    command = [sys.executable, "-m", forks.__name__, case.__name__, video]
    ended = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=120, check=False)
    return ended.returncode, ended.stderr if ended.returncode else ""


@pytest.mark.parametrize(
    "when",
    [
        forks.after_work_in_a_thread_that_lives_on,
        forks.before_the_child_reads_a_video_too,
        forks.with_a_suspended_reader,
        forks.with_a_reader_in_garbage,
        forks.after_a_failure_that_is_kept,
        forks.after_encoding,
        forks.during_work_in_another_thread,
    ],
)
def test_a_forked_child_ends(when, video):
    assert run(when, video) == (0, "")


def test_the_process_that_made_a_codec_still_frees_it(video):
    assert run(forks.never_and_leave_no_thread, video) == (0, "")
